#include "tuning/combination_choice.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/caller.h"
#include "base/orders.h"
#include "math/cholesky.h"
#include "tuning/default_params.h"

namespace hornbeam {
namespace {

constexpr int64_t kMostSampledRows = 3000;
constexpr size_t kMostSourceColumns = 48;
constexpr size_t kPairedColumns = 6;  // all pairs of which are candidates
constexpr int kEvidenceBins = 16;

struct Source {
  int32_t column;
  double importance;
  std::vector<float> values;     // of the sampled rows
  std::vector<double> scores{};  // the same, clipped and standardised; 0 where missing
  double spread = 0;
  bool is_positive = false;
};

std::vector<float> sampled_values(const Table& table, int32_t column, int64_t step) {
  std::vector<float> values;
  int64_t next = 0;
  for (const Batch& batch : table.batches) {
    for (; next < batch.rows; next += step)
      values.push_back(as_feature(batch.columns[column].at(next)));
    next -= batch.rows;
  }
  return values;
}

// False if the column has too few values, or too many missing ones, to be worth combining.
bool standardise(Source& source) {
  std::vector<float> sorted = source.values;
  std::erase_if(sorted, is_missing);
  if (4 * sorted.size() < 3 * source.values.size()) return false;
  std::ranges::sort(sorted);
  const double low = sorted[sorted.size() / 200];
  const double high = sorted[sorted.size() - 1 - sorted.size() / 200];
  const auto count = static_cast<double>(sorted.size());
  double mean = 0;
  for (const float value : sorted) mean += clamped<double>(value, low, high) / count;
  double variance = 0;
  for (const float value : source.values) {
    const double gap = is_missing(value) ? 0 : clamped<double>(value, low, high) - mean;
    variance += source.scores.emplace_back(gap) * gap / count;
  }
  source.spread = std::sqrt(variance);
  for (double& score : source.scores) score /= source.spread;
  source.is_positive = sorted.front() >= 0 && sorted[sorted.size() / 20] > 0;
  return source.spread > 1e-30 && source.spread < 1e30 &&
         std::unique(sorted.begin(), sorted.end()) - sorted.begin() > 2;
}

class CombinationChooser {
 public:
  CombinationChooser(const Examples& examples, std::span<const int32_t> columns,
                     std::span<const double> importances)
      : examples_(examples), step_(ceil_div(examples.rows(), kMostSampledRows)) {
    std::vector<int32_t> ranked(columns.begin(), columns.end());
    std::ranges::stable_sort(ranked, std::greater(),
                             [&](int32_t column) { return importances[column]; });
    for (const int32_t column : ranked) {
      if (examples.schema().is_categorical(column) || sources_.size() == kMostSourceColumns)
        continue;
      Source source{column, std::sqrt(importances[column]),
                    sampled_values(examples.table(), column, step_)};
      if (standardise(source)) sources_.push_back(std::move(source));
    }
  }

  std::vector<Derivation> choose(std::span<const GradientPair> residuals, RandomKey key) {
    if (sources_.size() < 2) return {};
    fit_slopes();
    const size_t wanted = clamped<size_t>(2 * sources_.size(), 8, 40);
    std::vector<Candidate> candidates = pairs_of_the_best();
    for (size_t number = 0; number < wanted; ++number)
      candidates.push_back(drawn(key.child(-1 - static_cast<int64_t>(number)), false));
    for (Candidate& candidate : candidates) candidate.evidence = evidence_of(candidate, residuals);
    std::ranges::stable_sort(candidates, std::greater(), &Candidate::evidence);

    std::vector<Derivation> chosen;
    const auto add = [&](const Candidate& candidate) {
      Derivation derivation = derivation_of(candidate);
      if (std::ranges::count(chosen, derivation) == 0) chosen.push_back(std::move(derivation));
    };
    for (const Candidate& candidate : candidates) {
      if (5 * chosen.size() < 2 * wanted) add(candidate);
    }
    for (int64_t number = 0; chosen.size() < wanted && std::cmp_less(number, 2 * wanted); ++number)
      add(drawn(key.child(number), true));
    return chosen;
  }

 private:
  struct Candidate {
    std::vector<size_t> sources;
    Combination rule;
    double evidence = 0;
  };

  int64_t rows() const { return std::ssize(sources_.front().values); }

  // Of a least-squares fit to each class, or to the label.
  void fit_slopes() {
    const size_t size = sources_.size();
    const auto dot = [&](const Source& source, const std::vector<double>& other) {
      return std::inner_product(other.begin(), other.end(), source.scores.begin(), 0.0);
    };
    std::vector<double> products(size * size);
    for (size_t i = 0; i < size; ++i) {
      for (size_t j = 0; j <= i; ++j) products[i * size + j] = dot(sources_[i], sources_[j].scores);
      products[i * size + i] += 0.02 * static_cast<double>(rows());
    }
    const std::vector<double> inverse = inverse_of(std::move(products), size);
    const bool has_classes = examples_.classes > 2;
    for (int32_t target = 0; target < (has_classes ? examples_.classes : 1); ++target) {
      std::vector<double> labels(rows());
      for (int64_t row = 0; row < rows(); ++row) {
        const float label = examples_.signal()[row * step_];
        labels[row] =
            has_classes ? static_cast<double>(label == static_cast<float>(target)) : label;
      }
      std::vector<double>& slopes = slopes_.emplace_back(size);
      for (size_t j = 0; j < size; ++j) {
        const double product = dot(sources_[j], labels);
        for (size_t i = 0; i < size; ++i) slopes[i] += inverse[j * size + i] * product;
      }
    }
  }

  // Its first weight is 1, and the others bring their columns to the first one's spread.
  Candidate sum_of(std::vector<size_t> places, std::span<const double> signs) const {
    Combination rule{static_cast<int32_t>(places.size())};
    for (size_t at = 0; at < places.size(); ++at) {
      const float weight = rounded(sources_[places[0]].spread / sources_[places[at]].spread);
      rule.weights[at] = (signs[at] < 0) == (signs[0] < 0) ? weight : -weight;
    }
    return {std::move(places), rule};
  }

  // Columns of like spreads may share a unit, and then their plain sum and difference mean
  // something.
  std::vector<Candidate> pairs_of_the_best() const {
    std::vector<Candidate> pairs;
    for (size_t j = 1; j < lesser(kPairedColumns, sources_.size()); ++j) {
      for (size_t i = 0; i < j; ++i) {
        const double ratio = sources_[i].spread / sources_[j].spread;
        for (const float sign : {1.0F, -1.0F}) {
          pairs.push_back(sum_of({i, j}, std::array<double, 2>{1, sign}));
          if (ratio > 0.25 && ratio < 4) pairs.push_back({{i, j}, {2, {1, sign}}});
        }
        if (sources_[j].is_positive)
          pairs.push_back({{i, j}, {}});
        else if (sources_[i].is_positive)
          pairs.push_back({{j, i}, {}});
      }
    }
    return pairs;
  }

  Candidate drawn(RandomKey key, bool follows_slopes) const {
    std::vector<double> chances(sources_.size());
    std::ranges::transform(sources_, chances.begin(), &Source::importance);
    const double floor = 1e-300 + 0.2 * std::accumulate(chances.begin(), chances.end(), 0.0) /
                                      static_cast<double>(chances.size());
    for (double& chance : chances) chance += floor;
    std::vector<size_t> places(lesser<size_t>(2 + key.child(-1).bits() % 2, sources_.size()));
    for (int64_t draw = 0; size_t& place : places) {
      double rest =
          key.child(draw++).uniform() * std::accumulate(chances.begin(), chances.end(), 0.0);
      for (size_t at = 0; at < chances.size() && rest >= 0; ++at) {
        if (chances[at] > 0) place = at;
        rest -= chances[at];
      }
      chances[place] = 0;
    }
    std::ranges::sort(places);
    if (!follows_slopes && places.size() == 2 && sources_[places[1]].is_positive)
      return {places, {}};
    const std::vector<double>& slopes = slopes_[key.child(-2).bits() % slopes_.size()];
    std::vector<double> signs;
    signs.reserve(places.size());
    for (const size_t place : places) {
      signs.push_back(follows_slopes ? slopes[place]
                                     : key.child(-3).child(std::ssize(signs)).uniform() - 0.5);
    }
    return sum_of(std::move(places), signs);
  }

  // The gain of giving each of a few bins of its values a leaf.
  double evidence_of(const Candidate& candidate, std::span<const GradientPair> residuals) const {
    poll_interrupt();
    std::vector<float> values(rows());
    for (int64_t row = 0; row < rows(); ++row)
      values[row] = candidate.rule.of(
          [&](int32_t at) { return sources_[candidate.sources[at]].values[row]; });
    std::vector<float> some;
    for (int64_t row = 0; row < rows(); row += ceil_div<int64_t>(rows(), 8L * kEvidenceBins)) {
      if (!is_missing(values[row])) some.push_back(values[row]);
    }
    if (some.empty()) return 0;
    std::ranges::sort(some);
    std::array<float, kEvidenceBins> edges{};
    for (size_t bin = 0; bin < edges.size(); ++bin)
      edges[bin] = some[bin * some.size() / edges.size()];
    std::vector<NodeSums> sums((kEvidenceBins + 1L) * examples_.outputs);
    for (int64_t row = 0; row < rows(); ++row) {
      int64_t bin = 0;
      for (const float edge : edges) bin += edge <= values[row] ? 1 : 0;
      for (int64_t output = 0; output < examples_.outputs; ++output) {
        const GradientPair pair = residuals[output * examples_.rows() + row * step_];
        sums[bin * examples_.outputs + output].gradient += pair.gradient;
        sums[bin * examples_.outputs + output].hessian += pair.hessian;
      }
    }
    const Regularisation penalty{4 * examples_.mean_hessian, 0, 0, false};
    double gain = 0;
    for (const NodeSums& sum : sums) gain += penalty.score(sum, {});
    return gain;
  }

  Derivation derivation_of(const Candidate& candidate) const {
    std::vector<int32_t> columns;
    columns.reserve(candidate.sources.size());
    for (const size_t place : candidate.sources) columns.push_back(sources_[place].column);
    return combination_of(std::move(columns), candidate.rule);
  }

  const Examples& examples_;
  int64_t step_;                 // between sampled rows
  std::vector<Source> sources_;  // the most important first
  std::vector<std::vector<double>> slopes_;
};

}  // namespace

std::vector<Derivation> choose_combinations(const Examples& examples,
                                            std::span<const int32_t> columns,
                                            std::span<const double> importances,
                                            std::span<const GradientPair> residuals, int64_t seed) {
  return CombinationChooser(examples, columns, importances)
      .choose(residuals, RandomKey(seed, Draw::kStatisticOrder).child(-1));
}

}  // namespace hornbeam
