#pragma once

#include "math/fixed_point.h"

namespace hornbeam {

// A gradient and a hessian below 2^31 in one word, so that one addition serves both.
struct PackedPair {
  // How many narrow pairs can be added before a half might overflow.
  static constexpr int64_t kMostTerms = (int64_t{1} << (31 - kNarrowBits)) - 1;

  int64_t bits;

  static PackedPair of(GradientSum sum) {
    return {sum.hessian * (int64_t{1} << 32) + sum.gradient};
  }

  // Zero if both halves lie within a quarter of their range.
  uint64_t bits_beyond_a_quarter() const {
    return (static_cast<uint64_t>(bits) + 0x2000'0000'2000'0000) & 0xc000'0000'c000'0000;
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

}  // namespace hornbeam
