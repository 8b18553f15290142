#pragma once

#include <array>
#include <span>
#include <vector>

#include "backend/cpu/byte_histogram.h"
#include "backend/cpu/simd.h"
#include "data/binning.h"

namespace hornbeam::cpu {

// Columns whose histograms are built in one sweep over the rows: those of one group that the tree
// uses, or all the sparse ones.
struct ColumnSet {
  Storage storage;
  int32_t first_cell;
  int32_t cells;
  std::vector<BinnedColumn> columns;  // empty if sparse
};

std::vector<ColumnSet> column_sets(const Binning& binning, std::span<const int32_t> tree_columns);

// One thread's means of adding rows to histograms.
class HistogramKernels {
 public:
  using RowRuns = std::span<const std::span<const uint32_t>>;

  // Adds the rows to `sums`, which holds the set's cells, or replaces those by the rows' sums.
  void add(Simd simd, const ColumnSet& set, const PageView& page, FixedGradients gradients,
           RowRuns runs, bool replace, GradientSum* sums);

 private:
  // Calls use(tile) for each tile of the rows in turn, of which there is at least one.
  template <class Use>
  void for_each_tile(RowRuns runs, Use use);

  std::array<uint32_t, RowTile::kRows + 2 * RowTile::kLookAhead> rows_{};
  ByteHistogram bytes_;
};

}  // namespace hornbeam::cpu
