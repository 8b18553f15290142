#pragma once

#include "backend/cuda/gpu.cuh"
#include "compute/tree_builder.h"
#include "data/page.h"

namespace hornbeam::cuda {

// Adds a finished tree to the margins by sending every row down it. Unlike following the partition,
// that reads and writes memory in order.
class LeafValues {
 public:
  // A node, small enough for one load. Only thresholds on bytes fit; other splits use their Router.
  struct alignas(16) Step {
    int32_t left;
    uint32_t offset;
    uint32_t limit;
    uint8_t byte;
    uint8_t stride;
    uint8_t shift;
    bool uses_router;
  };

  explicit LeafValues(Gpu& gpu) : gpu_(gpu) {}

  void use_tree(const FinishedTree& finished);

  // `margins` start at the page's first row.
  void add(const PageView& page, float* margins, int64_t plane_stride) const;

 private:
  Gpu& gpu_;
  int32_t outputs_ = 0;
  Buffer<Step> steps_;
  Buffer<FinishedNode> nodes_;
  Buffer<float> values_;
};

}  // namespace hornbeam::cuda
