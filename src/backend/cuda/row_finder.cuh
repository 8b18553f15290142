#pragma once

#include "backend/cuda/fixed_gradients.cuh"
#include "backend/cuda/node_rows.cuh"
#include "backend/cuda/tree_walk.cuh"

namespace hornbeam::cuda {

// Finds the rows of a wave's built nodes by sending a page down the tree so far. That is more work
// than a RowPartition does, but keeps nothing per row that would have to cross the bus.
class RowFinder {
 public:
  explicit RowFinder(Gpu& gpu) : gpu_(gpu) {}

  // For every wave, once its children are open.
  void start_wave(const TreeView& tree, const WaveView& wave, int32_t node_count);

  // With `drops_rows`, only rows that take part. `row_nodes` is as in TreeStart, from the page's
  // first row on. Valid until the next call.
  NodeRows find(const PageView& page, GradientPlanes gradients, bool drops_rows,
                const int32_t* row_nodes);

 private:
  Gpu& gpu_;
  TreeView tree_{};
  WaveView wave_{};
  int32_t node_count_ = 0;
  Buffer<Step> steps_;        // by node
  Buffer<int32_t> built_in_;  // by node: the node count of the wave that builds it, or 0
  Buffer<Segment> segments_;
  Buffer<uint2> places_;  // by row: its node, and its position among that node's rows
  Buffer<uint32_t> rows_;
};

}  // namespace hornbeam::cuda
