#include "tuning/entities.h"

#include <cmath>
#include <unordered_map>
#include <utility>

namespace hornbeam {

bool stays_within_groups(const Levels& levels, std::span<const double> groups) {
  std::vector<double> group_of(levels.end, std::nan(""));
  for (size_t row = 0; row < groups.size(); ++row) {
    if (levels.of_row[row] < 0) continue;
    const double before = std::exchange(group_of[levels.of_row[row]], groups[row]);
    if (!std::isnan(before) && before != groups[row]) return false;
  }
  return levels.in_use > 2;
}

double new_share(const Levels& levels, std::span<const Fold> folds) {
  std::vector<int64_t> sizes(levels.end + 1);  // the first is for missing values
  for (const int32_t level : levels.of_row) ++sizes[level + 1];
  double held_out = 0;
  double unseen = 0;
  for (const Fold& fold : folds) {
    std::vector<bool> is_trained(sizes.size());
    for (const int64_t row : fold.training) is_trained[levels.of_row[row] + 1] = true;
    for (const int64_t row : fold.held_out) {
      const int32_t place = levels.of_row[row] + 1;
      unseen += !is_trained[place] && sizes[place] > 1 ? 1 : 0;
      ++held_out;
    }
  }
  return unseen / greater(held_out, 1.0);
}

bool describes_entities(const Table& table, int32_t column, std::span<const double> groups) {
  constexpr int64_t kShortestRuns = 8;  // on average
  std::unordered_map<double, uint32_t> of_groups;
  std::unordered_map<uint32_t, int64_t> counts;
  int64_t row = 0;
  int64_t runs = 0;
  int64_t commonest = 0;
  uint32_t last = 0;
  for (const Batch& batch : table.batches) {
    for (int64_t at = 0; at < batch.rows; ++at, ++row) {
      const float value = batch.columns[column].at(at);
      const auto bits = bits_as<uint32_t>(is_missing(value) ? missing_value() : value);
      runs += std::exchange(last, bits) != bits || row == 0 ? 1 : 0;
      if (groups.empty() ? runs * kShortestRuns > table.rows()
                         : of_groups.emplace(groups[row], bits).first->second != bits) {
        return false;
      }
      commonest = greater(commonest, ++counts[bits]);
    }
  }
  // A rare flag has long runs in any order, at most two for each of its rows.
  return commonest < row && (!groups.empty() || runs * kShortestRuns <= row - commonest);
}

}  // namespace hornbeam
