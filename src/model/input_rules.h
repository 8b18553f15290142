#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "math/calendar.h"
#include "model/edge_rounding.h"

namespace hornbeam {

// A numeric column whose values float32 would merge, such as times that are seconds apart. In place
// of a value, trees and derivations read its rank: the number of edges that are at most the value.
// One without edges holds times, and they read the nearest float32 that is in the same hour.
struct RankedColumn {
  int32_t column = 0;
  std::vector<double> edges;  // ascending

  bool keeps_hours() const { return edges.empty(); }

  float rank_of(double value) const {
    if (keeps_hours()) {
      auto time = static_cast<float>(value);
      while (std::abs(time) < kLatestTime && hours_until_rounded(time) > hours_until(value))
        time = std::nextafter(time, -kLatestTime);
      return time;
    }
    return static_cast<float>(std::ranges::upper_bound(edges, value) - edges.begin());
  }

  // The edge from which values have this rank. Absent unless the rank is from 1 to their number.
  std::optional<double> edge_at(float rank) const {
    if (!(rank >= 1 && rank <= static_cast<float>(edges.size()))) return std::nullopt;
    return edges[static_cast<size_t>(rank) - 1];
  }

  bool operator==(const RankedColumn&) const = default;
};

// How a model reads values, so that it scores data as it was trained on it.
struct InputRules {
  std::optional<float> missing;        // counts as missing, unless the data has a marker of its own
  bool absent_is_zero = false;         // for the entries that sparse data leaves out
  std::vector<RankedColumn> ranked;    // by ascending column
  std::vector<RoundedColumn> rounded;  // the same; no column is in both

  bool empty() const { return *this == InputRules(); }

  // Null unless the column is ranked.
  const RankedColumn* find_ranked(int32_t column) const {
    const auto found = std::ranges::lower_bound(ranked, column, {}, &RankedColumn::column);
    return found != ranked.end() && found->column == column ? &*found : nullptr;
  }

  bool operator==(const InputRules&) const = default;
};

}  // namespace hornbeam
