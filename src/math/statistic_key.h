#pragma once

#include "math/float_bits.h"

// How a row's values in a few columns become the key of a StatisticTable.
namespace hornbeam {

constexpr int kMostStatisticParts = 3;
constexpr int kStatisticLevelBits = 21;
constexpr int32_t kMostStatisticLevels = (1 << kStatisticLevelBits) - 1;

// A level is a category's code, or the count of a part's ascending edges that a number reaches. One
// that is negative, or too large for its bits, is missing.
HB_PORTABLE int32_t level_of_code(float code) {
  const bool fits = (code >= 0) & (code < static_cast<float>(kMostStatisticLevels));
  return static_cast<int32_t>(fits ? code : -1.0F);
}

HB_PORTABLE int32_t level_of_number(float value, const float* edges, int32_t edge_count) {
  int32_t level = 0;
  for (int32_t left = edge_count; left > 0; left /= 2) {
    level += (left - left / 2) & -static_cast<int32_t>(edges[level + left / 2] <= value);
  }
  return is_missing(value) ? -1 : level;
}

// The key of some parts, or 0 for none, with one more part in its lowest bits.
HB_PORTABLE uint64_t extended_statistic_key(uint64_t key, int32_t level) {
  const bool present = static_cast<uint32_t>(level) < kMostStatisticLevels;
  return key << kStatisticLevelBits | static_cast<uint32_t>(present ? level + 1 : 0);
}

// The level that a key holds for one of its parts, or -1 if that is missing.
HB_PORTABLE int32_t statistic_level(uint64_t key, int part, int parts) {
  const uint64_t bits = key >> (kStatisticLevelBits * (parts - 1 - part));
  return static_cast<int32_t>(bits & kMostStatisticLevels) - 1;
}

}  // namespace hornbeam
