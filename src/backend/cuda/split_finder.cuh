#pragma once

#include <span>

#include "backend/cuda/gpu.cuh"
#include "compute/split_search.h"
#include "data/binning.h"

namespace hornbeam::cuda {

// The tree's columns: those that get a warp each, then those that get a thread each, and then those
// whose categories are ranked, which get a block each.
struct SearchPlan {
  struct Column {
    BinnedColumn binned;
    int32_t index;
    int32_t first_rank;  // its room for ranking many categories, within a child's
  };

  const Column* columns;
  int32_t by_warp;
  int32_t by_thread;
  int32_t ranked;
  int64_t ranks;
  bool has_categories;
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
  Buffer<Split> candidates_;   // the best of each block, for each child
  Buffer<uint32_t> finished_;  // by expansion: how many of its blocks have; zero between waves
};

}  // namespace hornbeam::cuda
