#pragma once

#include <array>
#include <span>
#include <vector>

#include "backend/cpu/fixed_gradients.h"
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

  // A cache line more than a column needs, so that equal codes fall into different cache sets.
  static constexpr int kTableStride = kByteCodes + 8;
  static constexpr int kLookAhead = 24;

 private:
  // Calls use(count) for each tile of the rows, after putting it in `rows_`.
  template <class Use>
  void for_each_tile(RowRuns runs, Use use);

  // Narrow sums for a group of bytes, all zero between calls. Half the size of the real cells, more
  // of them stay in the first-level cache.
  alignas(64) std::array<PackedPair, size_t{kGroupBytes} * kTableStride> table_{};
  std::array<uint32_t, PackedPair::kMostTerms + 2 * kLookAhead> rows_{};
};

}  // namespace hornbeam::cpu
