#pragma once

#include <span>

#include "backend/cpu/simd.h"
#include "base/memory.h"
#include "math/packed_pair.h"

namespace hornbeam::cpu {

// One plane's gradients from some row on. Kernels make them integers as they gather them, which is
// no slower than reading a converted copy.
struct FixedGradients {
  const GradientPair* pairs;
  FixedScale scale;
  bool wide;
};

// Writes the bits of each narrow pair's PackedPair, perhaps in place. Both arrays need room for a
// whole number of 64-byte vectors.
void pack_pairs(Simd simd, const FixedScale& scale, const void* pairs, size_t count,
                uint64_t* packed);

// Adds the packed sums to the cells, or replaces those, and clears them.
void move_packed_sums(Simd simd, std::span<PackedPair> packed, GradientSum* cells, bool replace);

GradientSum fixed_sum(Simd simd, const FixedGradients& gradients, int64_t count);

// Both halves of a GradientSum, for work on them with one instruction.
using CellVector = int64_t __attribute__((vector_size(16), may_alias));

}  // namespace hornbeam::cpu
