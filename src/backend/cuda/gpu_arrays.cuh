#pragma once

#include "backend/cuda/gpu.cuh"
#include "compute/arrays.h"

namespace hornbeam::cuda {

class GpuArrays final : public Arrays {
 public:
  explicit GpuArrays(Gpu& gpu) : gpu_(gpu) {}

  Memory& memory() const override { return gpu_; }
  void run(const ArrayKernel& kernel, int64_t count) override;
  int64_t find_outside(const float* values, int64_t count, ValueRange range) override;
  ExactSum sum(const TermKernel& kernel, int64_t count) override;
  void sort_pairs(uint64_t* keys, uint32_t* values, int64_t count, KeyBits bits = {}) override;
  void running_sum(int64_t* values, int64_t count) override;
  GradientRange measure(const GradientPair* pairs, int64_t count) override;
  std::vector<GradientSum> sum_by_leaf(const LeafTerms& terms, int64_t leaves) override;

 private:
  Gpu& gpu_;
};

}  // namespace hornbeam::cuda
