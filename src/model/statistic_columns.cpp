#include "model/statistic_columns.h"

#include <algorithm>

namespace hornbeam {

StatisticColumns::Place StatisticColumns::place_of(int32_t column) const {
  const auto start = std::ranges::upper_bound(starts_, column) - 1;
  return {model_.statistics[start - starts_.begin()], column - *start};
}

std::vector<int32_t> StatisticColumns::sources_of(int32_t column) const {
  if (!is_statistic(column)) return {column};
  const std::vector<StatisticTable::Part>& parts = place_of(column).table.parts;
  std::vector<int32_t> sources(parts.size());
  std::ranges::transform(parts, sources.begin(), &StatisticTable::Part::column);
  std::ranges::sort(sources);
  return sources;
}

}  // namespace hornbeam
