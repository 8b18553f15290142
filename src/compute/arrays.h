#pragma once

#include <cstdint>

#include "base/memory.h"
#include "math/fixed_point.h"

namespace hornbeam {

struct ArrayKernel;  // compute/array_kernel.h
struct TermKernel;
class ExactSum;  // math/exact_sum.h

// The values that an array may hold. NaN is never among them.
struct ValueRange {
  float lowest;
  float highest;
  bool whole_numbers = false;

  // Without branches, so that loops vectorise. From 2^23 on every float is whole.
  HB_PORTABLE bool contains(float value) const {
    const float small = lesser(0x1p23F, __builtin_fabsf(value));
    const bool whole = (small + 0x1p23F) - 0x1p23F == small;
    return (value >= lowest) & (value <= highest) & (whole | !whole_numbers);
  }
};

// The bits of a key that a sort looks at: from `first`, counted from the lowest, up to `end`.
struct KeyBits {
  int first = 0;
  int end = 64;
};

// Gradients that each belong to a leaf.
struct LeafTerms {
  const float* leaves;
  const GradientPair* pairs;
  int64_t count;
  FixedScale scale;  // under which no term is beyond 2^kWideBits
};

// The array operations from which objectives, metrics and sampling are written once for every
// device. Pointers are into memory(). Calls that return nothing may only queue their work.
class Arrays {
 public:
  virtual ~Arrays() = default;
  virtual Memory& memory() const = 0;

  // Calls the kernel with each index below `count`, in any order and in parallel.
  virtual void run(const ArrayKernel& kernel, int64_t count) = 0;

  // The first position whose value is outside `range`, or -1.
  virtual int64_t find_outside(const float* values, int64_t count, ValueRange range) = 0;

  // Of what the kernel returns for each index below `count`.
  virtual ExactSum sum(const TermKernel& kernel, int64_t count) = 0;

  // Stable, by ascending key, in place. `values` may be null. `count` is below 2^31.
  virtual void sort_pairs(uint64_t* keys, uint32_t* values, int64_t count, KeyBits bits = {}) = 0;

  // Replaces each value by the sum of the values up to and including it.
  virtual void running_sum(int64_t* values, int64_t count) = 0;

  virtual GradientRange measure(const GradientPair* pairs, int64_t count) = 0;

  // The fixed-point sum of each leaf below `leaves`.
  virtual std::vector<GradientSum> sum_by_leaf(const LeafTerms& terms, int64_t leaves) = 0;
};

}  // namespace hornbeam
