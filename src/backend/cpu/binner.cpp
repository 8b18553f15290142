#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <utility>

#include "backend/cpu/column_reader.h"
#include "backend/cpu/edge_search.h"
#include "backend/cpu/kernels.h"
#include "compute/batch_view.h"

namespace hornbeam::cpu {
namespace {

constexpr int64_t kBinnedTogether = EdgeSearch::kTile;

class CpuBinner final : public Binner {
 public:
  CpuBinner(const Machine& machine, std::shared_ptr<const Binning> binning)
      : machine_(machine), binning_(std::move(binning)) {
    for (const int32_t index : binning_->dense_columns) {
      searches_.push_back(uses_search(binning_->columns[index])
                              ? EdgeSearch(binning_->edges_of(index))
                              : EdgeSearch());
    }
  }

  SparseCodes bin(const Batch& batch, const PageView& page, int64_t first_row) override {
    const bool has_sparse = !binning_->sparse_columns.empty();
    const int64_t grain =
        kBinnedTogether * clamped<int64_t>(1024 / (std::ssize(batch.columns) + 1), 1, 32);
    SparseCodes codes;
    if (has_sparse) codes.row_starts = Buffer<int64_t>::zeros(host_memory(), batch.rows + 1);
    const EntryBinner entries{
        {batch.rows, batch.columns.data(), batch.sparse.value_or(SparseView())},
        binning_->view(),
        binning_->sparse_columns.data(),
        std::ssize(binning_->sparse_columns),
        page,
        first_row};
    std::vector<std::vector<uint32_t>> cells(ceil_div(batch.rows, grain));
    machine_.threads.run_ranges(batch.rows, grain, [&](int64_t begin, int64_t end, int) {
      for (const ColumnGroup& group : binning_->groups) {
        std::memset(page.group_at(group.offset) + (first_row + begin) * group.stride, 0,
                    (end - begin) * group.stride);
      }
      for (int64_t tile = begin; !batch.sparse && tile < end; tile += kBinnedTogether) {
        bin_dense_tile(batch, tile, lesser(kBinnedTogether, end - tile), page, first_row + tile);
      }
      std::vector<uint32_t> found;
      for (int64_t row = begin; (batch.sparse || has_sparse) && row < end; ++row) {
        const int64_t before = std::ssize(found);
        entries.bin(row, [&](uint32_t cell) { found.push_back(cell); });
        if (has_sparse) codes.row_starts.data()[row + 1] = std::ssize(found) - before;
      }
      cells[begin / grain] = std::move(found);
    });
    if (!has_sparse) return codes;
    int64_t* row_starts = codes.row_starts.data();
    std::inclusive_scan(row_starts, row_starts + batch.rows + 1, row_starts);
    codes.cells = {host_memory(), row_starts[batch.rows]};
    machine_.threads.run(std::ssize(cells), [&](int64_t part, int) {
      std::ranges::copy(std::exchange(cells[part], {}),
                        codes.cells.data() + row_starts[part * grain]);
    });
    return codes;
  }

 private:
  static bool uses_search(const BinnedColumn& column) {
    return column.storage == Storage::kBytes && !column.categorical;
  }

  void bin_dense_tile(const Batch& batch, int64_t first, int64_t count, const PageView& page,
                      int64_t page_row) const {
    alignas(64) std::array<float, kBinnedTogether> values{};
    alignas(64) std::array<int32_t, kBinnedTogether> codes{};
    for (size_t position = 0; position < searches_.size(); ++position) {
      const int32_t index = binning_->dense_columns[position];
      const BinnedColumn column = binning_->columns[index];
      read_column(machine_.simd, batch.columns[index], first, count, values.data());
      if (uses_search(column)) {
        searches_[position].find_codes(machine_.simd, values.data(), codes.data());
        uint8_t* out = page.address(page_row, column);
        for (int64_t i = 0; i < count; ++i) out[i * column.stride] = static_cast<uint8_t>(codes[i]);
        continue;
      }
      for (int64_t i = 0; i < count; ++i) {
        page.set_dense_code(page_row + i, column,
                            code_of(values[i], column, binning_->edges.data()));
      }
    }
  }

  Machine machine_;
  std::shared_ptr<const Binning> binning_;
  std::vector<EdgeSearch> searches_;  // by position among the dense columns
};

}  // namespace

std::unique_ptr<Binner> make_binner(const Machine& machine,
                                    std::shared_ptr<const Binning> binning) {
  return std::make_unique<CpuBinner>(machine, std::move(binning));
}

}  // namespace hornbeam::cpu
