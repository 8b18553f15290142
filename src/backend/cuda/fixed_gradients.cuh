#pragma once

#include <vector>

#include "backend/cuda/gpu.cuh"
#include "compute/tree_builder.h"
#include "data/page.h"

namespace hornbeam::cuda {

// Fixed-point gradients as layers of 32-bit (gradient, hessian) pairs, because only 32-bit atomics
// are fast in shared memory. A plane is one layer or, when wide, a low and a high one.
struct GradientLayers {
  static constexpr int kLimbBits = kWideBits / 2;

  const int2* pairs;
  int64_t layer_stride;
  int32_t limbs;

  __device__ const int2* layer(int32_t index) const { return pairs + index * layer_stride; }
  __device__ int32_t plane_of(int32_t layer) const { return layer / limbs; }
  __device__ int64_t worth_of(int32_t layer) const {
    return int64_t{1} << (layer % limbs * kLimbBits);
  }
};

class FixedGradients {
 public:
  FixedGradients(Gpu& gpu, int64_t rows) : gpu_(gpu), rows_(rows), pairs_(gpu, rows) {}

  std::vector<GradientRange> measure(const GradientPair* gradients, int32_t planes);

  // Also writes the root's sums.
  void convert(const TreeView& tree, const TreeStart& start);

  // Valid until the next call.
  GradientLayers of_page(const Page& page);

 private:
  Gpu& gpu_;
  int64_t rows_;
  int32_t planes_ = 1;
  int32_t limbs_ = 1;
  Buffer<GradientRange> ranges_;
  Buffer<int2> pairs_;
  Buffer<int2> window_;  // one page's pairs, if the GPU has no room for all
};

}  // namespace hornbeam::cuda
