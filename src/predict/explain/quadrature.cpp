#include "predict/explain/quadrature.h"

#include <numbers>

#include "base/caller.h"

namespace hornbeam {
namespace {

// For angles up to pi. The C library's may differ from one machine to the next.
double series_cosine(double angle) {
  double sum = 1;
  for (int order = 30; order > 0; order -= 2) sum = 1 - sum * angle * angle / (order * (order - 1));
  return sum;
}

struct RulePoint {
  double at;
  double weight;
};

// Newton's method on the Legendre polynomial, from the usual estimate of its root.
RulePoint rule_point(int32_t points, int32_t index) {
  constexpr int kSteps = 6;
  double x = -series_cosine(std::numbers::pi * (index + 0.75) / (points + 0.5));
  double slope = 0;
  for (int step = 0; step < kSteps; ++step) {
    double before = 1;
    double value = x;
    for (int32_t degree = 2; degree <= points; ++degree) {
      const double next = ((2.0 * degree - 1) * x * value - (degree - 1) * before) / degree;
      before = value;
      value = next;
    }
    slope = points * (x * value - before) / (x * x - 1);
    x -= value / slope;
  }
  return {(1 + x) / 2, 1 / ((1 - x * x) * slope * slope)};
}

}  // namespace

void append_rule(int32_t points, std::vector<PointBatch>& batches) {
  constexpr float kBelowOne = 0x1.fffffep-1F;
  int32_t done = 0;
  for (int32_t left = ceil_div(points, PointBatch::kMost); left > 0; --left) {
    poll_interrupt();
    PointBatch batch{.at = {0.5, 0.5, 0.5, 0.5}, .count = ceil_div(points - done, left)};
    for (int32_t q = 0; q < batch.count; ++q) {
      const RulePoint point = rule_point(points, done++);
      batch.at[q] = lesser(static_cast<float>(point.at), kBelowOne);
      batch.weight[q] = static_cast<float>(point.weight);
      batch.astray_slope[q] = -1 / (1 - batch.at[q]);
    }
    batches.push_back(batch);
  }
}

std::vector<double> coalition_weights(int32_t players, double scale) {
  std::vector<double> table(CoalitionWeights::position(players + 1, 0));
  for (int32_t more = 0; more <= players; ++more) {
    double over_ways = scale;  // of choosing `fewer` among all
    for (int32_t fewer = 0; fewer <= lesser(more, CoalitionWeights::kMostOfFewer); ++fewer) {
      if (fewer > 0) over_ways = over_ways * fewer / (more + fewer);
      table[CoalitionWeights::position(fewer, more)] = over_ways / greater(fewer, 1);
      table[CoalitionWeights::position(more, fewer)] = over_ways / greater(more, 1);
    }
  }
  return table;
}

}  // namespace hornbeam
