#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "math/statistic_key.h"

namespace hornbeam {

// The rule of target statistics, for a Derivation. Each source column gives a row a level, the
// levels together are a key, and the key's entry has a value for each derived column.
struct StatisticTable {
  static constexpr const char* kName = "target statistics";
  static constexpr const char* kNameOfOne = "a statistic";

  // For each source. A numeric one's level is the count of its ascending edges that are at most the
  // value. One that the schema calls categorical has no edges, and its level is its code.
  std::vector<std::vector<float>> edges;
  std::vector<uint64_t> keys;  // ascending, from extended_statistic_key
  // An entry for each key, and a last one for every other key. A NaN is a missing value.
  std::vector<float> values;

  bool operator==(const StatisticTable& other) const {
    return edges == other.edges && keys == other.keys &&
           std::ranges::equal(std::as_bytes(std::span(values)),
                              std::as_bytes(std::span(other.values)));
  }
};

}  // namespace hornbeam
