#include "tuning/linear_design.h"

#include <cmath>
#include <numeric>

namespace hornbeam {
namespace {

constexpr int32_t kMostLevels = 32;
constexpr double kClippedShare = 0.005;  // at each end of a numeric column

// All coefficients have the same penalty, so a larger value is penalised less.
constexpr double kLevelValue = 1.5;
constexpr double kInterceptValue = 30;

// By code, and in the user's units: a line through ranks would not be straight.
std::vector<double> edges_of(const BinnedColumn& column, const Binning& binning,
                             RankedByColumn ranked) {
  const float* first = &binning.edges[column.first_cell];
  std::vector<double> edges(first, first + column.bins + 1);
  const RankedColumn* rule = column.number < std::ssize(ranked) ? ranked[column.number] : nullptr;
  if (rule == nullptr || rule->keeps_hours()) return edges;
  for (double& edge : edges)
    edge = rule->edge_at(static_cast<float>(edge)).value_or(rule->edges.front());
  return edges;
}

}  // namespace

int32_t LinearDesign::coefficients_for(const BinnedColumn& column) {
  if (column.bins < 2 || column.bins > (column.categorical ? kMostLevels : UINT16_MAX)) return 0;
  return column.categorical ? column.bins : 1;
}

LinearDesign::LinearDesign(const BinnedMatrix& matrix, RankedByColumn ranked) {
  const Binning& binning = *matrix.binning;
  for (int32_t index = 0; const BinnedColumn& column : binning.columns) {
    if (coefficients_for(column) > 0) columns_.push_back({index});
    ++index;
  }
  const size_t width = columns_.size() + 1;
  codes_.resize(matrix.rows * width);
  for (size_t at = 0; Column& column : columns_) {
    const BinnedColumn& binned = binning.columns[column.index];
    std::vector<int64_t> counts(binned.bins + 1);
    for (const Page& page : matrix.pages) {
      const PageView view = page.view();
      for (int64_t row = 0; row < page.rows; ++row)
        ++counts[codes_[(page.first_row + row) * width + at] = view.code(row, binned)];
    }
    choose_terms(column, binned, edges_of(binned, binning, ranked), counts);
    ++at;
  }
  columns_.push_back({-1, {{coefficients_++, kInterceptValue}}});
}

void LinearDesign::choose_terms(Column& column, const BinnedColumn& binned,
                                std::span<const double> edges, std::span<const int64_t> counts) {
  column.terms.push_back(counts[0] > 0 ? Term{coefficients_++, 1} : Term{coefficients_, 0});
  if (binned.categorical) {
    while (column.terms.size() < counts.size())
      column.terms.push_back({coefficients_++, kLevelValue});
    return;
  }
  std::vector<double> running(counts.size());
  std::inclusive_scan(counts.begin() + 1, counts.end(), running.begin() + 1, std::plus(), 0.0);
  const auto value_at = [&](double share) {
    return edges[greater<int64_t>(
        1, std::ranges::lower_bound(running, share * running.back()) - running.begin())];
  };
  const auto clipped = [&, low = value_at(kClippedShare), high = value_at(1 - kClippedShare)](
                           size_t code) { return clamped<double>(edges[code], low, high) - low; };
  const auto mean_of = [&](const auto& term) {
    double sum = 0;
    for (size_t code = 1; code < counts.size(); ++code)
      sum += static_cast<double>(counts[code]) * term(code);
    return sum / greater(running.back(), 1.0);
  };
  const double mean = mean_of(clipped);
  const double deviation = std::sqrt(
      mean_of([&](size_t code) { return (clipped(code) - mean) * (clipped(code) - mean); }));
  for (size_t code = 1; code < counts.size(); ++code)
    column.terms.push_back({coefficients_, deviation > 0 ? (clipped(code) - mean) / deviation : 0});
  ++coefficients_;
}

}  // namespace hornbeam
