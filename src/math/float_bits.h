#pragma once

#include "base/portable.h"

namespace hornbeam {

constexpr float kLargestFloat = 0x1.fffffep127F;
// Fractions closer than this, such as 0.1 + 0.2 and 0.3, are one value computed in two ways.
constexpr double kRoundingNoise = 0x1p-44;

HB_PORTABLE float missing_value() { return bits_as<float>(0x7fc00000U); }
HB_PORTABLE float float_infinity() { return bits_as<float>(0x7f800000U); }
HB_PORTABLE bool is_missing(float value) { return value != value; }

// The nearest finite float.
HB_PORTABLE float to_stored(double value) {
  return static_cast<float>(clamped<double>(value, -kLargestFloat, kLargestFloat));
}

// Maps floats to integers of the same order, with both zeros mapped alike.
HB_PORTABLE uint32_t order_key(float value) {
  const auto bits = bits_as<uint32_t>(value + 0.0F);
  return bits ^ ((bits >> 31) != 0 ? 0xffffffffU : 0x80000000U);
}

HB_PORTABLE float from_order_key(uint32_t key) {
  return bits_as<float>(key ^ ((key >> 31) != 0 ? 0x80000000U : 0xffffffffU));
}

// Exact for exponents from -1022 to 1023.
HB_PORTABLE double power_of_two(int exponent) {
  return bits_as<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

}  // namespace hornbeam
