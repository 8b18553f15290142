#include "tuning/label_scale.h"

#include <cmath>

#include "math/elementary.h"
#include "model/edits.h"

namespace hornbeam {
namespace {

// In spreads from zero. Beyond this, float32 begins to lose the small leaves of a long run.
constexpr double kFar = 64;

// With base margins the first tree holds the intercept, and float32 can bear only so much of it.
constexpr double kFarthestFromBaseMargins = 4096;

// Beyond these, float32 rounds away the differences within a loss that takes logarithms.
constexpr double kFarthestRate = 0x1p20;
constexpr double kFarthestForLogError = 4096;

// Leaves are a small share of the spread, and must be normal float32 numbers.
constexpr double kSmallestSpread = 1e-30;

bool is_far(const MedianSpread& summary, double distance = kFar) {
  return summary.spread > 0 && std::abs(summary.median) > distance * summary.spread;
}

void check_logarithms_differ(const Labels& labels, double farthest, const Params& params) {
  for (int32_t target = 0; target < labels.targets; ++target) {
    const MedianSpread summary(labels.of_target(target));
    if (!is_far(summary, farthest)) continue;
    throw InputError("the labels lie about ", summary.spread, " from ", summary.median,
                     ", too close for ", params.objective,
                     " to tell them apart in float32: use reg:squarederror");
  }
}

// Scaling by it changes no digit. It is 1 if either size is 0.
double power_of_two_near(double size, double reference) {
  return size > 0 && reference > 0 ? std::ldexp(1.0, std::ilogb(size / reference * std::sqrt(2.0)))
                                   : 1;
}

// The weighted sums of a target, and of what its base margins alone would predict.
std::pair<double, double> total_and_exposure(const Labels& labels, int32_t target) {
  double total = 0;
  double exposure = 0;
  for (int64_t row = 0; row < labels.rows; ++row) {
    const int64_t index = target * labels.rows + row;
    total += labels.weight(row) * labels.values[index];
    exposure += labels.weight(row) *
                (labels.base_margins.empty() ? 1 : portable_exp(labels.base_margins[index]));
  }
  return {total, exposure};
}

}  // namespace

LabelScale::LabelScale(const Labels& labels, const Params& params, Scaling scaling,
                       bool may_rescale)
    : scaling_(scaling), targets_(labels.targets), has_base_margins_(labels.has_base_margins()) {
  // Base margins for several levels of one label are on no scale that could be moved.
  const bool has_one_each = labels.base_margins.size() == labels.values.size();
  if (!labels.base_margins.empty() && !has_one_each) scaling_ = Scaling::kFixed;
  if (params.traits().intercept == Intercept::kMeanOfLog1p)
    check_logarithms_differ(labels, kFarthestForLogError, params);
  if (scaling_ == Scaling::kRate) check_logarithms_differ(labels, kFarthestRate, params);
  if (scaling_ == Scaling::kFixed) return;
  std::vector<MedianSpread> spreads;
  for (int32_t target = 0; target < labels.targets; ++target) {
    const MedianSpread& summary = spreads.emplace_back(labels.of_target(target));
    is_far_ = is_far_ || is_far(summary);
    if (scaling_ == Scaling::kLocation && summary.spread > 0 && summary.spread < kSmallestSpread) {
      throw InputError("the labels differ by about ", summary.spread,
                       ", which is too little for a model's float32: give them in a smaller unit");
    }
  }
  spread_ = spreads.front().spread;
  if (scaling_ == Scaling::kRate) {
    choose_rate(labels, may_rescale);
  } else {
    choose_location(labels, spreads, may_rescale);
  }
}

void LabelScale::choose_location(const Labels& labels, std::span<const MedianSpread> spreads,
                                 bool may_rescale) {
  for (int32_t target = 0; target < labels.targets; ++target) {
    const MedianSpread& summary = spreads[target];
    if (is_far(summary)) targets_[target].origin = summary.median;
    if (may_rescale) targets_[target].unit = power_of_two_near(summary.spread, spread_);
    if (labels.subtracted.empty()) continue;
    if (is_far(summary, kFarthestFromBaseMargins)) {
      throw InputError("the labels lie about ", summary.median,
                       " from base_margin, but vary by only ", summary.spread,
                       ": add that distance to base_margin");
    }
    const MedianSpread margins(
        std::span(labels.subtracted).subspan(target * labels.rows, labels.rows));
    is_far_ = is_far_ || std::abs(margins.median) + margins.spread > kFar * summary.spread;
  }
}

void LabelScale::choose_rate(const Labels& labels, bool may_rescale) {
  is_far_ = is_far_ && !has_base_margins_;
  const double first_total = total_and_exposure(labels, 0).first;
  for (int32_t target = 0; target < labels.targets; ++target) {
    const auto [total, exposure] = total_and_exposure(labels, target);
    if (!(total > 0 && exposure > 0)) continue;
    if (has_base_margins_) targets_[target].lead = portable_log(total / exposure);
    if (!may_rescale) continue;
    targets_[target].unit = is_far_ ? total / exposure : power_of_two_near(total, first_total);
  }
}

MatrixFields LabelScale::fields_for(const Labels& labels) const {
  if (labels.targets != std::ssize(targets_)) {
    throw InputError("an evaluation set has ", labels.targets,
                     " label columns, but the training data has ", targets_.size());
  }
  const auto is_moved = [](const Target& target) {
    return target.origin != 0 || target.unit != 1 || target.lead != 0;
  };
  if (std::ranges::none_of(targets_, is_moved)) return fields_from(labels);
  Labels scaled = labels;
  std::vector<double>& values = scaled.values;
  for (int64_t index = 0; index < std::ssize(values); ++index) {
    const Target& target = of_output(index / labels.rows);
    values[index] = (values[index] - target.origin) / target.unit;
  }
  std::vector<double>& margins = scaled.base_margins;
  for (int64_t index = 0; scaling_ == Scaling::kRate && index < std::ssize(margins); ++index) {
    const Target& target = of_output(index / labels.rows);
    margins[index] += target.lead - portable_log(target.unit);
  }
  return fields_from(scaled);
}

void LabelScale::convert(Params& params) const {
  std::vector<float>& scores = params.base_score;
  if (has_base_margins_ && scaling_ != Scaling::kFixed) scores.clear();
  if (scores.size() == 1) scores.resize(targets_.size(), float{scores.front()});
  for (int64_t output = 0; output < std::ssize(scores); ++output) {
    const Target& target = of_output(output);
    scores[output] = static_cast<float>((scores[output] - target.origin) / target.unit);
  }
}

void LabelScale::restore(Model& model) const {
  if (scaling_ == Scaling::kFixed) return;
  if (is_far_) model.offsets.assign(model.outputs(), 0);
  if (scaling_ == Scaling::kRate) {
    restore_rate(model);
  } else {
    restore_location(model);
  }
}

void LabelScale::restore_location(Model& model) const {
  for (int32_t output = 0; output < model.outputs(); ++output) {
    const Target& target = of_output(output);
    float& score = model.base_score[output];
    if (target.unit != 1) scale_leaves(model, output, static_cast<float>(target.unit));
    score *= static_cast<float>(target.unit);
    if (has_base_margins_) {
      // Base margins replace the intercept, so the trees must carry it.
      add_to_first_tree(model, output, static_cast<float>(score + target.origin));
      score = 0;
    } else if (is_far_ &&
               (output == 0 || objective_traits(model.objective).link != Link::kStacked)) {
      model.offsets[output] = target.origin;
    }
  }
}

void LabelScale::restore_rate(Model& model) const {
  for (int32_t output = 0; output < model.outputs(); ++output) {
    const Target& target = of_output(output);
    if (has_base_margins_) {
      add_to_first_tree(model, output, static_cast<float>(target.lead));
    } else if (is_far_) {
      model.offsets[output] = portable_log(target.unit);
    } else {
      model.base_score[output] *= static_cast<float>(target.unit);
    }
  }
}

}  // namespace hornbeam
