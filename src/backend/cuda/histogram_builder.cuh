#pragma once

#include "backend/cuda/fixed_gradients.cuh"
#include "backend/cuda/row_partition.cuh"

namespace hornbeam::cuda {

// Columns that a block sums in shared memory in one sweep over the rows.
struct ColumnSet {
  Storage storage;
  int32_t stride;
  int64_t offset;
  // For shorts and sparse columns: shared memory holds the cells from this one on, as far as they
  // fit, and the rest go straight to global memory.
  int32_t first_cell;
  int32_t first_lane;  // for shorts: the span of the group's columns that the set has
  int32_t lanes;
  int32_t first_cells[kGroupBytes];  // by column of the group; -1 if the tree does not use it
};

// A built node's rows on one page.
struct HistogramJob {
  const uint32_t* rows;
  uint32_t count;
  int32_t slot;
};

class HistogramBuilder {
 public:
  explicit HistogramBuilder(Gpu& gpu);

  void use_columns(const Binning& binning, std::span<const int32_t> tree_columns);

  // Adds the page's rows to the slots of the wave's built nodes.
  void add(const TreeView& tree, const WaveView& wave, const PartitionView& partition,
           GradientLayers gradients);

 private:
  Gpu& gpu_;
  Buffer<ColumnSet> sets_;  // groups of bytes first
  int32_t byte_sets_ = 0;
  int32_t other_sets_ = 0;
  Buffer<HistogramJob> jobs_;
  Buffer<int64_t> job_ends_;
};

}  // namespace hornbeam::cuda
