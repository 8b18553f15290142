#include "tuning/validator.h"

#include <algorithm>
#include <cmath>

namespace hornbeam {
namespace {

class CallersMetric final : public Metric {
 public:
  explicit CallersMetric(const MetricFunction& function)
      : Metric(function.name), function_(function) {}

  double measure(const Context& /*context*/, const RowFields& fields, const float* predictions,
                 int32_t outputs) override {
    return function_.score(fields, std::span(predictions, fields.rows * outputs));
  }

 private:
  std::string cause_of_nan() const override { return "the function returned it"; }

  const MetricFunction& function_;
};

// A share's distance from 1 is what a relative gain should be measured on.
double as_loss(double score, const ScoreTraits& traits) {
  if (!traits.is_maximized) return score;
  return (traits.is_at_most_one ? 1 : 0) - score;
}

}  // namespace

Validator::Validator(const ValidationLabels& labels, const LabelScale& scale, const Params& params,
                     const FitOptions& options, int threads)
    : backend_(make_backend(Device(), threads)),
      objective_(make_objective(params)),
      rows_(labels.given.rows),
      targets_(labels.given.targets),
      has_custom_objective_(options.objective) {
  std::vector<std::string> named = params.eval_metric;
  if (named.empty() && options.metrics.empty()) named.push_back(objective_->default_metric());
  // `number` counts the named metrics, then the functions, and then the objective's own.
  const size_t count = named.size() + options.metrics.size();
  const auto add = [&](size_t number, const Labels& own) {
    const bool is_function = number >= named.size() && number < count;
    for (int32_t target = 0; target < targets_; ++target) {
      DescribedMetric score;
      if (is_function) {
        const MetricFunction& function = options.metrics[number - named.size()];
        score = {std::make_unique<CallersMetric>(function),
                 {.is_maximized = function.is_maximized, .counts_decisions = true}};
      } else {
        score = make_score(number < count ? named[number] : objective_->default_metric(), params);
      }
      measures_.push_back(measure_for(std::move(score), own, target, scale));
      measures_.back().takes_margins = is_function && has_custom_objective_;
    }
    return measures_.size() - targets_;
  };
  size_t guiding = 0;
  for (size_t number = 0; number < count; ++number) {
    guiding = add(number, labels.given);
    names_.push_back(measures_.back().score.metric->name());
  }
  if (labels.guiding) guiding = add(count - 1, *labels.guiding);
  const bool needs_pacing =
      measures_.back().score.traits.counts_decisions && !has_custom_objective_ && !options.patience;
  const size_t pacing =
      needs_pacing ? add(count, labels.guiding ? *labels.guiding : labels.given) : guiding;
  for (const size_t first : {pacing, guiding}) {
    for (int32_t target = 0; target < targets_; ++target) losses_.push_back(first + target);
  }
}

// Where the metric allows it, the origin comes off the labels and is not added to the predictions,
// since float32 would round both.
Validator::Measure Validator::measure_for(DescribedMetric score, const Labels& labels,
                                          int32_t target, const LabelScale& scale) {
  const std::span<const double> all = labels.of_target(target);
  Labels own{.rows = labels.rows,
             .targets = 1,
             .values = {all.begin(), all.end()},
             .weights = labels.weights,
             .upper_bounds = labels.upper_bounds,
             .groups = labels.groups,
             .has_queries = labels.has_queries};
  std::vector<double> starts;
  if (score.traits.ignores_origin && (labels.subtracted.empty() || !score.traits.is_at_most_one)) {
    for (double& value : own.values) value -= scale.origin(target);
  } else if (scale.origin(target) != 0 || !labels.subtracted.empty()) {
    for (int64_t row = 0; row < labels.rows; ++row) {
      const double base =
          labels.subtracted.empty() ? 0 : labels.subtracted[target * labels.rows + row];
      own.values[row] += base;
      starts.push_back(base + scale.origin(target));
    }
  }
  return {std::move(score), fields_from(own).on(host_memory()), target, false, scale.unit(target),
          std::move(starts)};
}

Scores Validator::score(std::span<const float> margins) {
  const auto outputs = static_cast<int32_t>(std::ssize(margins) / rows_);
  margins_.ensure(host_memory(), std::ssize(margins));
  std::ranges::copy(margins, margins_.data());
  const float* predictions = objective_->prepare_for_metrics(backend_->arrays(), margins_.data(),
                                                             rows_, outputs, predictions_);
  Scores measured;
  for (Measure& each : measures_) {
    measured.push_back(
        score(each, each.takes_margins ? margins_.data() : predictions, outputs / targets_));
  }
  Scores scores(measured.begin(), measured.begin() + std::ssize(names_) * targets_);
  for (const size_t number : losses_) {
    scores.emplace_back(measured[number]).value =
        as_loss(measured[number].value, measures_[number].score.traits);
  }
  return scores;
}

Score Validator::score(Measure& measure, const float* predictions, int32_t planes) {
  predictions += measure.target * rows_;
  if (measure.unit != 1 || !measure.starts.empty()) {
    converted_.ensure(host_memory(), planes * rows_);
    for (int64_t index = 0; index < planes * rows_; ++index) {
      const double start = measure.starts.empty() ? 0 : measure.starts[index % rows_];
      converted_.data()[index] = static_cast<float>(predictions[index] * measure.unit + start);
    }
    predictions = converted_.data();
  }
  return {"the held-out rows", measure.score.metric->name(),
          measure.score.metric->evaluate({*backend_, single_process()}, measure.fields, predictions,
                                         planes)};
}

double over_targets(std::span<const Score> scores) {
  if (scores.size() == 1) return scores.front().value;
  const std::string& name = scores.front().metric;
  const bool is_root = name == "rmse" || name == "rmsle" || name.starts_with("root_");
  double sum = 0;
  for (const Score& score : scores) sum += is_root ? score.value * score.value : score.value;
  const double mean = sum / static_cast<double>(scores.size());
  return is_root ? std::sqrt(mean) : mean;
}

}  // namespace hornbeam
