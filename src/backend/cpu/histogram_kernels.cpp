#include "backend/cpu/histogram_kernels.h"

#include <algorithm>
#include <utility>

namespace hornbeam::cpu {
namespace {

constexpr size_t kLookAhead = RowTile::kLookAhead;

// Both halves of a cell, added with one instruction.
using CellVector = int64_t __attribute__((vector_size(16), may_alias));

CellVector as_vector(GradientSum sum) { return CellVector{sum.gradient, sum.hessian}; }
CellVector as_vector(PackedPair pair) { return as_vector(pair.unpacked()); }

template <class Code, class Gradient>
void add_dense(const ColumnSet& set, const PageView& page, const Gradient* gradients, RowTile tile,
               CellVector* sums) {
  struct Lane {
    size_t byte;
    CellVector* cells;
  };
  std::array<Lane, kGroupBytes> lanes{};
  const size_t count = set.columns.size();
  for (size_t lane = 0; lane < count; ++lane) {
    const BinnedColumn& column = set.columns[lane];
    lanes[lane] = {column.byte, sums + (column.first_cell - set.first_cell)};
  }
  const uint8_t* group = page.group_at(set.columns[0].offset);
  const size_t stride = set.columns[0].stride;
  for (size_t i = 0; i < tile.count; ++i) {
    __builtin_prefetch(group + tile.rows[i + kLookAhead] * stride);
    __builtin_prefetch(gradients + tile.rows[i + kLookAhead]);
    const uint8_t* codes = group + tile.rows[i] * stride;
    const CellVector term = as_vector(gradients[tile.rows[i]]);
#pragma GCC unroll 4
    for (size_t lane = 0; lane < count; ++lane) {
      lanes[lane].cells[*reinterpret_cast<const Code*>(codes + lanes[lane].byte)] += term;
    }
  }
}

template <class Gradient>
void add_sparse(const ColumnSet& set, PageView page, const Gradient* gradients, RowTile tile,
                CellVector* sums) {
  const size_t first_cell = set.first_cell;
  for (size_t i = 0; i < tile.count; ++i) {
    __builtin_prefetch(page.row_starts + tile.rows[i + kLookAhead]);
    __builtin_prefetch(gradients + tile.rows[i + kLookAhead]);
    const uint32_t* soon = page.cells + page.row_starts[tile.rows[lesser(i + 6, tile.count - 1)]];
    __builtin_prefetch(soon);
    __builtin_prefetch(soon + 16);
    const uint32_t row = tile.rows[i];
    const CellVector term = as_vector(gradients[row]);
    const uint32_t* end = page.cells + page.row_starts[row + 1];
    for (const uint32_t* cell = page.cells + page.row_starts[row]; cell < end; ++cell) {
      sums[*cell - first_cell] += term;
    }
  }
}

template <class Gradient>
void add_directly(const ColumnSet& set, const PageView& page, const Gradient* gradients,
                  RowTile tile, GradientSum* sums) {
  auto* cells = reinterpret_cast<CellVector*>(sums);
  if (set.storage == Storage::kSparse) return add_sparse(set, page, gradients, tile, cells);
  if (set.storage == Storage::kBytes) return add_dense<uint8_t>(set, page, gradients, tile, cells);
  add_dense<uint16_t>(set, page, gradients, tile, cells);
}

}  // namespace

std::vector<ColumnSet> column_sets(const Binning& binning, std::span<const int32_t> tree_columns) {
  const auto in_tree = [&](int32_t index) {
    return std::ranges::binary_search(tree_columns, index);
  };
  std::vector<ColumnSet> sets;
  for (const ColumnGroup& group : binning.groups) {
    ColumnSet set{group.storage, group.first_cell, group.cells};
    for (const int32_t index : binning.columns_of(group)) {
      if (in_tree(index)) set.columns.push_back(binning.columns[index]);
    }
    if (!set.columns.empty()) sets.push_back(std::move(set));
  }
  if (binning.parts_holding(tree_columns).sparse) {
    sets.push_back(
        {Storage::kSparse, binning.first_sparse_cell, binning.cells() - binning.first_sparse_cell});
  }
  return sets;
}

template <class Use>
void HistogramKernels::for_each_tile(RowRuns runs, Use use) {
  size_t held = 0;
  for (std::span<const uint32_t> run : runs) {
    while (!run.empty()) {
      const size_t taken = lesser(run.size(), RowTile::kRows + kLookAhead - held);
      std::copy_n(run.begin(), taken, rows_.begin() + held);
      run = run.subspan(taken);
      held += taken;
      if (held < RowTile::kRows + kLookAhead) continue;
      use(RowTile{rows_.data(), RowTile::kRows});
      std::copy_n(rows_.begin() + RowTile::kRows, kLookAhead, rows_.begin());
      held = kLookAhead;
    }
  }
  if (held > RowTile::kRows) {
    use(RowTile{rows_.data(), RowTile::kRows});
    held -= RowTile::kRows;
    std::copy_n(rows_.begin() + RowTile::kRows, held, rows_.begin());
  }
  use(RowTile{rows_.data(), held});
}

void HistogramKernels::add(Simd simd, const ColumnSet& set, const PageView& page,
                           FixedGradients gradients, RowRuns runs, bool replace,
                           GradientSum* sums) {
  if (set.storage == Storage::kBytes && gradients.narrow != nullptr) {
    bytes_.start({simd, set.columns, page, gradients.narrow, sums, set.first_cell, replace});
    for_each_tile(runs, [&](RowTile tile) { bytes_.add(tile); });
    return bytes_.finish();
  }
  if (replace) std::fill_n(sums, set.cells, GradientSum{});
  for_each_tile(runs, [&](RowTile tile) {
    if (gradients.narrow != nullptr) {
      add_directly(set, page, gradients.narrow, tile, sums);
    } else {
      add_directly(set, page, gradients.wide, tile, sums);
    }
  });
}

}  // namespace hornbeam::cpu
