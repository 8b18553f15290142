#pragma once

#include "base/portable.h"
#include "math/float_bits.h"

// Elementary functions for float and double, made only of operations that IEEE 754 rounds exactly,
// so that every device returns the same bits. They choose between values instead of branching,
// which lets loops vectorise. Each is within a few units in the last place.
namespace hornbeam {

constexpr double kLn2 = 0.6931471805599453;
constexpr double kPi = 3.141592653589793;

HB_PORTABLE double double_infinity() { return power_of_two(1024); }

HB_PORTABLE float portable_abs(float x) { return __builtin_fabsf(x); }
HB_PORTABLE double portable_abs(double x) { return __builtin_fabs(x); }
HB_PORTABLE float portable_sqrt(float x) { return __builtin_sqrtf(x); }
HB_PORTABLE double portable_sqrt(double x) { return __builtin_sqrt(x); }

// first + x * (second + x * (...))
template <class T, class... Rest>
HB_PORTABLE T polynomial([[maybe_unused]] T x, double first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return static_cast<T>(first);
  } else {
    return static_cast<T>(first) + x * polynomial(x, rest...);
  }
}

namespace elementary {

template <class T>
struct Format;

// ln 2 is cut in two so that the high part times any exponent is exact.
template <>
struct Format<float> {
  using Bits = uint32_t;
  static constexpr int kFractionBits = 23;
  static constexpr int kBias = 127;
  static constexpr float kSmallestNormal = 0x1p-126F;
  static constexpr float kExpLimit = 105;  // beyond it exp is 0 or infinite
  static constexpr float kLn2High = 0x1.62e4p-1F;
  static constexpr float kLn2Low = 0x1.7f7d1cp-20F;
};

template <>
struct Format<double> {
  using Bits = uint64_t;
  static constexpr int kFractionBits = 52;
  static constexpr int kBias = 1023;
  static constexpr double kSmallestNormal = 0x1p-1022;
  static constexpr double kExpLimit = 750;
  static constexpr double kLn2High = 0x1.62e42feep-1;
  static constexpr double kLn2Low = 0x1.a39ef35793c76p-33;
};

// Adding this rounds a small number to an integer, which is left in the low bits of the sum.
template <class T>
constexpr T kRounder = static_cast<T>(uint64_t{3} << (Format<T>::kFractionBits - 1));

// 2^n, given n + kRounder.
template <class T>
HB_PORTABLE T two_to_the(T rounded) {
  using F = Format<T>;
  return bits_as<T>((bits_as<typename F::Bits>(rounded) + F::kBias) << F::kFractionBits);
}

// Taylor's series of exp(r) - 1, for |r| up to ln(2) / 2.
template <class T>
HB_PORTABLE T small_expm1(T r) {
  if constexpr (sizeof(T) == sizeof(float)) {
    return r + r * r * polynomial(r, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040);
  } else {
    return r + r * r *
                   polynomial(r, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320,
                              1. / 362880, 1. / 3628800, 1. / 39916800, 1. / 479001600,
                              1. / 6227020800);
  }
}

// Taylor's series of 2 atanh(s) / s - 2 in z = s^2, for |s| up to 0.172.
template <class T>
HB_PORTABLE T atanh_excess(T z) {
  if constexpr (sizeof(T) == sizeof(float)) {
    return z * polynomial(z, 2. / 3, 2. / 5, 2. / 7, 2. / 9);
  } else {
    return z * polynomial(z, 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13, 2. / 15, 2. / 17,
                          2. / 19, 2. / 21);
  }
}

}  // namespace elementary

// exp(x) = 2^n exp(x - n ln 2).
template <class T>
HB_PORTABLE T portable_exp(T x) {
  using F = elementary::Format<T>;
  constexpr T kRounder = elementary::kRounder<T>;
  x = clamped(x, -F::kExpLimit, +F::kExpLimit);
  const T rounded = x * static_cast<T>(1 / kLn2) + kRounder;
  const T n = rounded - kRounder;
  const T reduced = (x - n * F::kLn2High) - n * F::kLn2Low;
  // 2^n itself may be out of range, so it is applied in halves.
  const T half = n * static_cast<T>(0.5) + kRounder;
  const T other_half = (rounded - half) + kRounder;
  return (1 + elementary::small_expm1(reduced)) * elementary::two_to_the(half) *
         elementary::two_to_the(other_half);
}

// log(2^n m) = n ln 2 + 2 atanh((m - 1) / (m + 1)), with m between sqrt(1/2) and sqrt(2).
template <class T>
HB_PORTABLE T portable_log(T x) {
  using F = elementary::Format<T>;
  using Bits = typename F::Bits;
  constexpr T kRounder = elementary::kRounder<T>;
  const bool subnormal = x < F::kSmallestNormal;
  const T normal = x * (subnormal ? static_cast<T>(0x1p60) : 1);
  const Bits lowest_m = bits_as<Bits>(static_cast<T>(0.7071067811865476));
  const Bits shifted = bits_as<Bits>(normal) + (bits_as<Bits>(T{1}) - lowest_m);
  const T biased = bits_as<T>(bits_as<Bits>(kRounder) + (shifted >> F::kFractionBits)) - kRounder;
  const T n = biased - (subnormal ? T{F::kBias + 60} : T{F::kBias});
  const T f = bits_as<T>((shifted & ((Bits{1} << F::kFractionBits) - 1)) + lowest_m) - 1;
  const T s = f / (2 + f);
  const T log =
      n * F::kLn2High + (f - (s * (f - elementary::atanh_excess(s * s)) - n * F::kLn2Low));
  const auto infinity = static_cast<T>(float_infinity());
  const T outside = x == 0 ? -infinity : static_cast<T>(missing_value());
  const T inside = x < infinity ? log : infinity;
  return x > 0 ? inside : outside;
}

template <class T>
HB_PORTABLE T portable_expm1(T x) {
  const T near_zero = elementary::small_expm1(x);
  const T elsewhere = portable_exp(x) - 1;
  return portable_abs(x) < static_cast<T>(kLn2 / 2) ? near_zero : elsewhere;
}

// The second term restores, to first order, what rounding 1 + x lost.
template <class T>
HB_PORTABLE T portable_log1p(T x) {
  const T sum = 1 + x;
  const T lost = (x - (sum - 1)) / sum;
  return portable_log(sum) + (is_missing(static_cast<float>(lost)) ? 0 : lost);
}

// For a base that is not negative. The error grows with |exponent log(base)|.
HB_PORTABLE double portable_pow(double base, double exponent) {
  const double power = portable_exp(exponent * portable_log(base));
  return exponent == 0 ? 1 : power;
}

template <class T>
HB_PORTABLE T portable_tanh(T x) {
  const T decay = portable_expm1(-2 * portable_abs(x));
  const T magnitude = -decay / (2 + decay);
  return x < 0 ? -magnitude : magnitude;
}

template <class T>
HB_PORTABLE T sigmoid(T x) {
  return 1 / (1 + portable_exp(-x));
}

// log(1 + exp(x))
template <class T>
HB_PORTABLE T softplus(T x) {
  return greater(x, T{0}) + portable_log1p(portable_exp(-portable_abs(x)));
}

}  // namespace hornbeam
