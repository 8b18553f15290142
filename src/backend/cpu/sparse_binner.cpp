#include "backend/cpu/sparse_binner.h"

#include <cstring>

#include "backend/cpu/entry_reader.h"

namespace hornbeam::cpu {

SparseBinner::SparseBinner(Simd simd, const Binning& binning) : simd_(simd), binning_(binning) {
  shortcuts_.reserve(binning.columns.size());
  for (const BinnedColumn& column : binning.columns) {
    float second_edge = missing_value();
    if (!column.categorical && column.bins > 0) {
      second_edge = column.bins == 1 ? float_infinity() : binning.edges[column.first_cell + 2];
    }
    const int32_t first_cell = column.storage == Storage::kSparse ? column.first_cell : 0;
    shortcuts_.push_back({second_edge, static_cast<uint32_t>(first_cell)});
  }
}

void SparseBinner::count_cells(const SparseView& rows, int64_t begin, int64_t end,
                               int64_t* counts) const {
  const Shortcut* shortcuts = shortcuts_.data();
  EntryReader reader(simd_, rows, end);
  for (int64_t row = begin; row < end; ++row) {
    int64_t count = 0;
    reader.for_each_entry(row, [&](int32_t index, float value) {
      const Shortcut shortcut = shortcuts[index];
      // Any present value of a numeric column has a code.
      const bool coded = !__builtin_isunordered(value, shortcut.second_edge) ||
                         code_of(value, binning_.columns[index], binning_.edges.data()) != 0;
      count += static_cast<int>(coded) & static_cast<int>(shortcut.first_cell != 0);
    });
    counts[row - begin] = count;
  }
}

void SparseBinner::bin(const SparseView& rows, int64_t begin, int64_t end,
                       const CodeTarget& target) const {
  const PageView page = target.page;
  for (const ColumnBlock& block : binning_.blocks) {
    std::memset(page.block_at(block.offset) + (target.first_page_row + begin) * block.stride, 0,
                (end - begin) * block.stride);
  }
  const Shortcut* shortcuts = shortcuts_.data();
  const BinningView binning = binning_.view();
  uint32_t* next = target.cells == nullptr ? nullptr : target.cells + target.next_cells[begin];
  EntryReader reader(simd_, rows, end);
  for (int64_t row = begin; row < end; ++row) {
    reader.for_each_entry(row, [&, page_row = target.first_page_row + row](int32_t index,
                                                                           float value) {
      const Shortcut shortcut = shortcuts[index];
      const BinnedColumn& column = binning.columns[index];
      const int32_t code = value < shortcut.second_edge ? 1 : code_of(value, column, binning.edges);
      if (code == 0) return;
      if (shortcut.first_cell != 0) {
        *next++ = shortcut.first_cell + code;
      } else {
        page.set_dense_code(page_row, column, code);
      }
    });
    if (target.cells != nullptr) target.next_cells[row] = next - target.cells;
  }
}

}  // namespace hornbeam::cpu
