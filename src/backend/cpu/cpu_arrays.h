#pragma once

#include "backend/cpu/machine.h"
#include "compute/arrays.h"

namespace hornbeam::cpu {

class CpuArrays final : public Arrays {
 public:
  explicit CpuArrays(const Machine& machine) : machine_(machine) {}

  Memory& memory() const override { return host_memory(); }
  void run(const ArrayKernel& kernel, int64_t count) override;
  int64_t find_outside(const float* values, int64_t count, ValueRange range) override;
  ExactSum sum(const TermKernel& kernel, int64_t count) override;
  void sort_pairs(uint64_t* keys, uint32_t* values, int64_t count, KeyBits bits = {}) override;
  void running_sum(int64_t* values, int64_t count) override;
  GradientRange measure(const GradientPair* pairs, int64_t count) override;
  std::vector<GradientSum> sum_by_leaf(const LeafTerms& terms, int64_t leaves) override;

 private:
  Machine machine_;
};

}  // namespace hornbeam::cpu
