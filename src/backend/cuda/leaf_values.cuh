#pragma once

#include "backend/cuda/gpu.cuh"
#include "backend/cuda/tree_walk.cuh"
#include "compute/tree_builder.h"
#include "data/page.h"

namespace hornbeam::cuda {

// Adds a finished tree to the margins by sending every row down it. Unlike following the partition,
// that reads and writes memory in order.
class LeafValues {
 public:
  explicit LeafValues(Gpu& gpu) : gpu_(gpu) {}

  static PageParts parts_read(const Binning& binning, const FinishedTree& finished);

  void use_tree(const FinishedTree& finished);

  // `margins` start at the page's first row.
  void add(const PageView& page, float* margins, int64_t plane_stride) const;

  // The same for margins in memory that kernels cannot reach.
  void add_on_host(const PageView& page, float* margins, int64_t plane_stride);

 private:
  Gpu& gpu_;
  int32_t outputs_ = 0;
  int32_t step_count_ = 0;
  int32_t short_row_bytes_ = 0;  // 0 unless the tree suits the kernel for short rows
  Buffer<Step> steps_;
  Buffer<FinishedNode> nodes_;
  Buffer<float> values_;
  Buffer<float> page_margins_;
};

}  // namespace hornbeam::cuda
