#include "tuning/validator.h"

#include <algorithm>
#include <cmath>

namespace hornbeam {

Validator::Validator(const ValidationLabels& labels, const LabelScale& scale, const Params& params,
                     int threads)
    : backend_(make_backend(Device(), threads)),
      objective_(make_objective(params)),
      rows_(labels.given.rows),
      targets_(labels.given.targets) {
  std::vector<std::string> wanted = params.eval_metric;
  if (wanted.empty()) wanted.push_back(objective_->default_metric());
  for (const std::string& name : wanted) {
    for (int32_t target = 0; target < targets_; ++target) {
      measures_.push_back(measure_for(name, labels.given, target, scale, params));
    }
    names_.push_back(measures_.back().metric->name());
  }
  for (int32_t target = 0; labels.guiding && target < targets_; ++target) {
    measures_.push_back(measure_for(wanted.back(), *labels.guiding, target, scale, params));
  }
}

// Where the metric allows it, the origin comes off the labels and is not added to the predictions,
// since float32 would round both.
Validator::Measure Validator::measure_for(const std::string& name, const Labels& labels,
                                          int32_t target, const LabelScale& scale,
                                          const Params& params) {
  const std::span<const double> own = labels.of_target(target);
  std::vector<double> values(own.begin(), own.end());
  std::vector<double> starts;
  if (ignores_origin(name)) {
    for (double& value : values) value -= scale.origin(target);
  } else if (scale.origin(target) != 0 || !labels.subtracted.empty()) {
    for (int64_t row = 0; row < labels.rows; ++row) {
      const double base =
          labels.subtracted.empty() ? 0 : labels.subtracted[target * labels.rows + row];
      values[row] += base;
      starts.push_back(base + scale.origin(target));
    }
  }
  return {make_metric(name, params),
          fields_from(labels.rows, values, labels.weights, {}).on(host_memory()), target,
          scale.unit(target), std::move(starts)};
}

Scores Validator::score(std::span<const float> margins) {
  const auto outputs = static_cast<int32_t>(std::ssize(margins) / rows_);
  margins_.ensure(host_memory(), std::ssize(margins));
  std::ranges::copy(margins, margins_.data());
  const float* predictions = objective_->prepare_for_metrics(backend_->arrays(), margins_.data(),
                                                             rows_, outputs, predictions_);
  Scores scores;
  for (Measure& each : measures_) scores.push_back(score(each, predictions, outputs / targets_));
  while (scores.size() < (names_.size() + 1) * targets_)
    scores.push_back(Score(*(scores.end() - targets_)));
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
  return {
      "the held-out rows", measure.metric->name(),
      measure.metric->evaluate({*backend_, single_process()}, measure.fields, predictions, planes)};
}

double over_targets(std::span<const Score> scores) {
  if (scores.size() == 1) return scores.front().value;
  const bool is_root = scores.front().metric == "rmse" || scores.front().metric == "rmsle";
  double sum = 0;
  for (const Score& score : scores) sum += is_root ? score.value * score.value : score.value;
  const double mean = sum / static_cast<double>(scores.size());
  return is_root ? std::sqrt(mean) : mean;
}

}  // namespace hornbeam
