#include "train/rows/time_intervals.h"

#include "compute/array_kernel.h"
#include "train/rows/field_checks.h"

namespace hornbeam {
namespace {

Noise noise_named(const std::string& name) {
  if (name == "normal") return Noise::kNormal;
  if (name == "logistic") return Noise::kLogistic;
  if (name == "extreme") return Noise::kExtreme;
  throw InputError("aft_loss_distribution must be normal, logistic or extreme, not '", name, "'");
}

}  // namespace

FailureTimeModel failure_time_model(const Params& params) {
  return {noise_named(params.aft_loss_distribution), params.aft_loss_distribution_scale};
}

void check_time_intervals(const Context& context, const RowFields& fields,
                          const std::string& user) {
  check_weights_are_per_row(context, fields, user);
  const ValueRange not_negative{0, float_infinity()};
  check_values(context, fields, fields.label_lower_bounds, 1, "label_lower_bound",
               {{-float_infinity(), kLargestFloat}, "a number below infinity"}, user);
  check_values(context, fields, fields.label_upper_bounds, 1, "label_upper_bound",
               {not_negative, "at least 0"}, user);
  const Buffer<float> lengths(context.memory(), fields.rows);
  context.arrays().run(IntervalLengths{time_intervals_of(fields), lengths.data()}, fields.rows);
  check_values(context, fields, lengths, 1, "label_upper_bound minus label_lower_bound",
               {not_negative, "at least 0"}, user);
}

TimeIntervals time_intervals_of(const RowFields& fields) {
  const float* lower = fields.label_lower_bounds.data();
  return {lower, fields.label_upper_bounds.data(), {fields.weights.data(), lower}};
}

}  // namespace hornbeam
