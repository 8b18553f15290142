#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "math/statistic_key.h"

namespace hornbeam {

// Numbers that depend on a row's values in a few columns. The trees read them as further columns:
// the model's own come first, and then each table's values in order.
struct StatisticTable {
  // A column that the schema calls categorical gives its code as the level, and has no edges. A
  // numeric one gives the count of ascending edges that are at most its value.
  struct Part {
    int32_t column = 0;
    std::vector<float> edges;

    bool operator==(const Part&) const = default;
  };

  std::vector<Part> parts;         // 1 to kMostStatisticParts, of different columns
  std::vector<std::string> names;  // one for each value in an entry, such as "mean" or "count"
  std::vector<uint64_t> keys;      // ascending, from statistic_key
  // An entry for each key, and a last one for every other key. A NaN is a missing value.
  std::vector<float> values;

  int32_t width() const { return static_cast<int32_t>(names.size()); }
  bool operator==(const StatisticTable&) const = default;
};

}  // namespace hornbeam
