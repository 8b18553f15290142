#pragma once

#include <span>

#include "backend/cuda/gpu.cuh"
#include "compute/split_search.h"
#include "data/binning.h"

namespace hornbeam::cuda {

// The tree's columns: first those that get a block each, then those that get a thread each.
struct SearchPlan {
  struct Column {
    int32_t index;
    int32_t first_rank;  // its room for ranking categories, within an expansion's
  };

  const Column* columns;
  int32_t by_block;
  int32_t by_thread;
  int64_t ranks;

  __host__ __device__ int32_t blocks() const { return by_block + ceil_div(by_thread, kBlock); }
};

class SplitFinder {
 public:
  explicit SplitFinder(Gpu& gpu) : gpu_(gpu) {}

  void use_columns(const Binning& binning, const SplitRules& rules,
                   std::span<const int32_t> tree_columns);

  // TreeBuilder::find_splits.
  void find(const TreeView& tree, const WaveView& wave);

 private:
  Gpu& gpu_;
  SearchPlan plan_{};
  Buffer<SearchPlan::Column> columns_;
  Buffer<RankedCategory> ranks_;
  Buffer<Split> candidates_;  // the best of each block, for each child
};

}  // namespace hornbeam::cuda
