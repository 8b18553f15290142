#include "tuning/outliers.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace hornbeam {
namespace {

// An outlier is this many times as far from the median as any ordinary label.
constexpr double kGap = 8;

// A narrower gap will do after a short tail, whose last few labels are about equally far out.
constexpr double kGapAfterShortTail = 2.5;
constexpr int64_t kTailLabels = 8;
constexpr double kWidestShortTail = 1.6;

// Its squared distance is at least this share of that of all ordinary labels together.
constexpr double kShareOfLoss = 0.25;

// More than a handful are a kind of row, such as large claims, which the mean must include.
int64_t most_outliers(int64_t rows) {
  return lesser(rows / 20, clamped<int64_t>(rows / 400, 3, 10));
}

std::vector<int64_t> outliers_of(const Labels& labels, int32_t target) {
  const std::span<const double> values = labels.of_target(target);
  const double median = MedianSpread(values).median;
  std::vector<double> squares(labels.rows);
  for (int64_t row = 0; row < labels.rows; ++row) {
    squares[row] = labels.weight(row) * (values[row] - median) * (values[row] - median);
  }
  const int64_t most = most_outliers(labels.rows);
  if (most == 0) return {};
  std::vector<int64_t> order(labels.rows);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::partial_sort(order, order.begin() + most + kTailLabels, {},
                            [&](int64_t row) { return std::pair(-squares[row], row); });
  double ordinary = 0;
  for (const double square : squares) ordinary += square < squares[order[most]] ? square : 0;
  for (int64_t count = most; count > 0; --count) {
    const double farthest_ordinary = squares[order[count]];
    const double nearest_outlier = squares[order[count - 1]];
    ordinary += farthest_ordinary;
    const double tail_start = squares[order[count + kTailLabels - 1]];
    const bool is_short = farthest_ordinary <= kWidestShortTail * kWidestShortTail * tail_start;
    const double gap = is_short ? kGapAfterShortTail : kGap;
    if (farthest_ordinary > 0 && nearest_outlier >= gap * gap * farthest_ordinary &&
        nearest_outlier >= kShareOfLoss * ordinary) {
      return {order.begin(), order.begin() + count};
    }
  }
  return {};
}

void clip(std::span<double> values, std::span<const int64_t> outliers) {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (int64_t row = 0; row < std::ssize(values); ++row) {
    if (std::ranges::find(outliers, row) != outliers.end()) continue;
    low = lesser(low, values[row]);
    high = greater(high, values[row]);
  }
  for (const int64_t row : outliers) values[row] = clamped(values[row], low, high);
}

}  // namespace

std::optional<Outliers> find_outliers(const Labels& labels) {
  Outliers found{{}, labels};
  for (int32_t target = 0; target < labels.targets; ++target) {
    clip(std::span(found.clipped.values).subspan(target * labels.rows, labels.rows),
         outliers_of(labels, target));
  }
  // A row can stand out by its weight alone, and then keeps its label.
  for (int64_t row = 0; row < labels.rows; ++row) {
    for (int32_t target = 0; target < labels.targets; ++target) {
      if (found.clipped.of_target(target)[row] == labels.of_target(target)[row]) continue;
      found.rows.push_back(row);
      break;
    }
  }
  if (found.rows.empty()) return std::nullopt;
  return found;
}

}  // namespace hornbeam
