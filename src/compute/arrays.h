#pragma once

#include <cstdint>

#include "base/memory.h"
#include "math/exact_sum.h"

namespace hornbeam {

struct ArrayKernel;  // compute/array_kernel.h

// The values that an array may hold. NaN is never among them.
struct ValueRange {
  float lowest;
  float highest;
  bool whole_numbers = false;

  HB_PORTABLE bool contains(float value) const {
    return value >= lowest && value <= highest &&
           (!whole_numbers || value >= 0x1p23F || value <= -0x1p23F ||
            value == static_cast<float>(static_cast<int32_t>(value)));
  }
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

  // NaN if any value is NaN; 0 if there are none.
  virtual double largest_magnitude(const double* values, int64_t count) = 0;

  // Of the values times `scale`.
  virtual ExactSum sum_scaled(const double* values, int64_t count, double scale) = 0;

  // Stable, by ascending key, in place. `count` is below 2^31.
  virtual void sort_pairs(uint64_t* keys, uint32_t* values, int64_t count) = 0;

  // Replaces each value by the sum of the values up to and including it.
  virtual void running_sum(int64_t* values, int64_t count) = 0;
};

}  // namespace hornbeam
