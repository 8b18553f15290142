#pragma once

#include "backend/cuda/gpu.cuh"
#include "compute/tree_builder.h"
#include "data/page.h"

namespace hornbeam::cuda {

// A node's rows are a segment of one of two arrays; its children's fill the same span of the other.
struct alignas(16) Segment {
  uint32_t begin;
  uint32_t end;
  uint32_t array;

  __device__ uint32_t size() const { return end - begin; }
};

struct PartitionView {
  PageView page;
  const uint8_t* by_column;  // see wants_column_copy; may be null
  uint32_t* arrays;
  Segment* segments;  // by node

  __device__ uint32_t* rows(uint32_t array) const { return arrays + array * page.padded_rows; }
};

// Which of a page's rows each node holds, in no particular order.
class RowPartition {
 public:
  RowPartition(Gpu& gpu, const Page& page);

  // `page` is where the page's codes lie at present.
  PartitionView view(const PageView& page) const {
    return {page, by_column_.data(), arrays_.data(), segments_.data()};
  }

  // For a page that stays on the GPU.
  void copy_columns(const Binning& binning, const PageView& page);

  // Gives node 0 all rows, or those that take part if `gradients`, from the page's first row on,
  // are given.
  void reset(const GradientPair* gradients, int64_t plane_stride, int32_t planes);

  void divide(const TreeView& tree, const WaveView& wave, const PageView& page, int32_t node_count);

 private:
  Gpu& gpu_;
  PageView shape_;  // without the codes
  Buffer<uint8_t> by_column_;
  Buffer<uint32_t> arrays_;
  Buffer<Segment> segments_;
  Buffer<int64_t> chunk_ends_;  // by expansion
};

}  // namespace hornbeam::cuda
