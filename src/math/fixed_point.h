#pragma once

#include "base/portable.h"
#include "math/gain.h"
#include "math/gradient.h"

// Gradients become integers once per tree, so that no sum depends on the order of its terms.
namespace hornbeam {

// A row's fixed-point magnitudes are at most 2^kNarrowBits, or 2^kWideBits on the wide path.
constexpr int kNarrowBits = 19;
constexpr int kWideBits = 48;

// Adding this to a double below 2^51 leaves its nearest integer in the low bits.
// Unlike a conversion between double and int64, that vectorises on every CPU.
constexpr double kIntegerWindow = 0x1.8p52;

HB_PORTABLE int64_t nearest_integer(double value) {
  return bits_as<int64_t>(value + kIntegerWindow) - bits_as<int64_t>(kIntegerWindow);
}

// What one step of the integers is worth, and the reciprocals: all powers of two.
struct FixedScale {
  double gradient_unit;
  double hessian_unit;
  double per_gradient;
  double per_hessian;

  // A positive hessian stays positive, or its row could vanish from a node's sums.
  HB_PORTABLE GradientSum to_fixed(GradientPair pair) const {
    const double hessian = pair.hessian * per_hessian;
    return {nearest_integer(pair.gradient * per_gradient),
            nearest_integer(hessian > 0 ? greater(hessian, 1.0) : hessian)};
  }

  HB_PORTABLE NodeSums to_real(GradientSum sum) const {
    return {static_cast<double>(sum.gradient) * gradient_unit,
            static_cast<double>(sum.hessian) * hessian_unit};
  }
};

// What choosing a scale needs to know about one plane. Magnitudes are the bits of floats, which
// order as the floats do, with NaN on top. `Count` can be narrow for a short run of rows.
template <class Count>
struct GradientRangeOf {
  int32_t largest_gradient = 0;
  int32_t largest_hessian = 0;
  int32_t smallest_hessian = INT32_MAX;  // of those that are not zero
  Count nonzero_gradients = 0;
  Count gradient_exponents = 0;  // their sum, biased as in a float

  HB_PORTABLE void add(GradientPair pair) {
    const int32_t gradient = bits_as<int32_t>(pair.gradient) & INT32_MAX;
    const int32_t hessian = bits_as<int32_t>(pair.hessian) & INT32_MAX;
    largest_gradient = greater(largest_gradient, gradient);
    largest_hessian = greater(largest_hessian, hessian);
    // Zero wraps round to the largest value, and the others come out one step too small.
    smallest_hessian = lesser(smallest_hessian, (hessian - 1) & INT32_MAX);
    nonzero_gradients += gradient != 0 ? 1 : 0;
    gradient_exponents += gradient >> 23;
  }

  template <class Other>
  HB_PORTABLE void merge(const GradientRangeOf<Other>& other) {
    largest_gradient = greater(largest_gradient, other.largest_gradient);
    largest_hessian = greater(largest_hessian, other.largest_hessian);
    smallest_hessian = lesser(smallest_hessian, other.smallest_hessian);
    nonzero_gradients += other.nonzero_gradients;
    gradient_exponents += other.gradient_exponents;
  }
};

using GradientRange = GradientRangeOf<int64_t>;

HB_PORTABLE bool takes_part(const GradientPair* gradients, int64_t rows, int32_t planes,
                            int64_t row) {
  uint32_t bits = 0;
  for (int32_t plane = 0; plane < planes; ++plane) {
    const GradientPair pair = gradients[plane * rows + row];
    bits |= bits_as<uint32_t>(pair.gradient) | bits_as<uint32_t>(pair.hessian);
  }
  return (bits << 1) != 0;
}

}  // namespace hornbeam
