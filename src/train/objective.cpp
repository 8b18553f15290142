#include "train/objective.h"

#include <cmath>

#include "predict/links.h"
#include "train/objectives/families.h"
#include "train/rows/field_checks.h"
#include "train/rows/row_sums.h"

namespace hornbeam {
namespace {

// How close to its end a response may start, where that end has an infinite margin.
constexpr float kLeastResponse = 1e-6F;

float margin_of(float score, Link link, const std::string& objective) {
  const auto require = [&](bool holds, const char* wording) {
    if (!holds)
      throw InputError("base_score is ", score, ", but for ", objective, " it must be ", wording);
  };
  require(finite_values().range.contains(score), "finite");
  if (link == Link::kLogit) {
    require(score >= 0 && score <= 1, "from 0 to 1");
    return -portable_log(1 / clamped(score, kLeastResponse, 1 - kLeastResponse) - 1);
  }
  if (link == Link::kLog) {
    require(score > 0, "positive");
    return portable_log(score);
  }
  return score;
}

ValueRule rule_for(LabelRange range) {
  if (range == LabelRange::kFinite) return finite_values();
  if (range == LabelRange::kNotNegative) return not_negative_values();
  if (range == LabelRange::kProbability) return probabilities();
  const float bound = range == LabelRange::kPositive ? 0 : -1;
  return {{std::nextafter(bound, kLargestFloat), kLargestFloat},
          join_text("finite and above ", bound)};
}

}  // namespace

std::vector<float> Objective::to_margin(const std::vector<float>& base_score) const {
  std::vector<float> margins = base_score;
  for (float& value : margins) value = margin_of(value, traits_.link, name_);
  return margins;
}

const float* Objective::prepare_for_metrics(Arrays& arrays, const float* margins, int64_t rows,
                                            int32_t outputs, Buffer<float>& storage) const {
  const Link link = traits_.task == Task::kMulticlass ? Link::kSoftmax : traits_.link;
  // The metrics of AFT take the logarithm of the time, which the margin is.
  if (link == Link::kIdentity || traits_.task == Task::kAft) return margins;
  storage.ensure(arrays.memory(), rows * outputs);
  apply_link(arrays, link, {margins, rows, outputs}, storage.data());
  return storage.data();
}

void Objective::check(const Context& context, const RowFields& fields) const {
  check_weights_are_per_row(context, fields, name_);
  check_labels(context, fields, rule_for(traits_.labels), name_);
}

std::vector<float> Objective::label_means(const Context& context, const RowFields& fields) const {
  std::vector<float> means(label_columns_of(context, fields));
  for (int32_t column = 0; float& mean : means) {
    mean = static_cast<float>(label_mean(context, fields, LabelItself{}, column++));
    if (traits_.link == Link::kLog && mean == 0) mean = kLeastResponse;
  }
  return means;
}

std::vector<float> Objective::newton_step(const Context& context, const RowFields& fields,
                                          const std::vector<float>& start) {
  const Buffer<float> margins = constant_planes(context, start, fields.rows);
  const Buffer<GradientPair> pairs(context.memory(), margins.size());
  gradients(context, fields, margins.data(), 0, pairs.data());
  std::vector<float> stepped = start;
  for (int64_t output = 0; float& margin : stepped) {
    margin += static_cast<float>(
        newton_step_of(context, pairs.data() + output++ * fields.rows, fields.rows));
    // A step that overshoots must still have a response that a float can hold.
    if (traits_.link == Link::kLog) margin = clamped(margin, -87.0F, 88.0F);
    margin = clamped(margin, -kLargestFloat, kLargestFloat);
  }
  const auto scores = Buffer<float>::from_host(context.memory(), stepped);
  apply_link(context.arrays(), traits_.link,
             {scores.data(), 1, static_cast<int32_t>(stepped.size())}, scores.data());
  return scores.to_host();
}

Buffer<float> constant_planes(const Context& context, const std::vector<float>& values,
                              int64_t rows) {
  Buffer<float> planes(context.memory(), std::ssize(values) * rows);
  for (int64_t plane = 0; const float value : values) {
    context.arrays().run(FillFloats{planes.data() + plane++ * rows, value}, rows);
  }
  return planes;
}

double newton_step_of(const Context& context, const GradientPair* pairs, int64_t rows) {
  const double gradient = sum_over_group(context, DerivativeTerms{pairs, false}, rows);
  const double hessian = sum_over_group(context, DerivativeTerms{pairs, true}, rows);
  return hessian > 0 ? -gradient / hessian : 0;
}

std::unique_ptr<Objective> make_objective(const Params& params) {
  const Task task = params.traits().task;
  if (task == Task::kMulticlass) return make_softmax_objective(params);
  if (task == Task::kRanking) return make_ranking_objective(params);
  if (task == Task::kCox || task == Task::kAft) return make_survival_objective(params);
  if (auto pointwise = make_pointwise_objective(params)) return pointwise;
  return make_order_statistic_objective(params);
}

}  // namespace hornbeam
