#pragma once

#include <span>

#include "backend/cpu/simd.h"
#include "base/memory.h"
#include "math/fixed_point.h"

namespace hornbeam::cpu {

// A narrow gradient and hessian in one word, so that one addition serves both.
struct PackedPair {
  // How many pairs can be added before a half might overflow.
  static constexpr int64_t kMostTerms = (int64_t{1} << (31 - kNarrowBits)) - 1;

  int64_t bits;

  static PackedPair of(GradientSum sum) {
    return {sum.hessian * (int64_t{1} << 32) + sum.gradient};
  }

  GradientSum unpacked() const {
    // A negative gradient has borrowed one from the hessian. Only logical shifts are used, because
    // AVX2 has no arithmetic one for 64 bits.
    constexpr uint64_t kHalf = uint64_t{1} << 31;
    const uint64_t biased = static_cast<uint64_t>(bits) + (kHalf << 32) + kHalf;
    return {static_cast<int64_t>((biased & UINT32_MAX) - kHalf),
            static_cast<int64_t>((biased >> 32) - kHalf)};
  }
};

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
