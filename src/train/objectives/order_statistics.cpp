// Objectives for the median, a robust mean, quantiles and expectiles of the label.
#include <algorithm>

#include "train/objectives/families.h"
#include "train/objectives/linked_objective.h"
#include "train/rows/curve.h"
#include "train/rows/field_checks.h"
#include "train/rows/levels.h"
#include "train/rows/residual_scales.h"
#include "train/rows/row_sums.h"

namespace hornbeam {
namespace {

template <class Loss>
void run_loss(const Context& context, const RowFields& fields, const Loss& loss,
              const float* margins, const float* labels, GradientPair* out) {
  context.arrays().run(
      PointwiseGradients<Loss>{loss, margins, labels, {fields.weights.data(), labels}, out},
      fields.rows);
}

// With a slope of 0 it is the absolute error.
class PseudoHuber final : public LinkedObjective {
 public:
  PseudoHuber(const Params& params, const char* metric, float slope)
      : LinkedObjective(params, metric, Link::kIdentity), slope_(slope) {}

  int32_t outputs(int32_t label_columns) const override { return greater(label_columns, 1); }

  void check(const Context& context, const RowFields& fields) const override {
    check_weights_are_per_row(context, fields, name());
    check_labels(context, fields, finite_values(), name());
  }

  std::vector<float> estimate_base_score(const Context& context, const RowFields& fields) override {
    std::vector<float> medians(label_columns_of(context, fields));
    for (int32_t column = 0; float& median : medians) {
      median = scales_.median(context, fields, column++);
    }
    return slope_ == 0 ? medians : newton_step(context, fields, medians);
  }

  void gradients(const Context& context, const RowFields& fields, const float* margins,
                 int32_t /*round*/, GradientPair* out) override {
    const int32_t columns = label_columns_of(context, fields);
    for (int32_t column = 0; column < columns; ++column) {
      const int64_t plane = column * fields.rows;
      ResidualScale scale = scales_.measure(context, fields, margins + plane, column);
      if (scale.typical == 0) scale.typical = 1;
      run_loss(context, fields, PseudoHuberLoss{scale, slope_}, margins + plane,
               label_plane(fields, column), out + plane);
    }
  }

 private:
  float slope_;
  ResidualScales scales_;
};

// One output for each level, all of one label.
class AtLevels : public LinkedObjective {
 public:
  AtLevels(const Params& params, const std::string& metric, const std::vector<float>& levels)
      : LinkedObjective(params, metric, Link::kIdentity),
        levels_(checked_levels(levels, metric + "_alpha", params.objective)) {}

  int32_t outputs(int32_t /*label_columns*/) const override { return count(); }

  void check(const Context& context, const RowFields& fields) const override {
    check_one_label_column(context, fields, name());
    check_weights_are_per_row(context, fields, name());
    check_labels(context, fields, finite_values(), name());
  }

  const float* prepare_for_metrics(Arrays& arrays, const float* margins, int64_t rows,
                                   int32_t outputs, Buffer<float>& storage) const override {
    if (outputs == 1) return margins;
    storage.ensure(arrays.memory(), rows * outputs);
    arrays.memory().copy(storage.data(), margins, rows * outputs * sizeof(float));
    predict(arrays, storage.data(), rows, outputs);
    return storage.data();
  }

 protected:
  int32_t count() const { return static_cast<int32_t>(levels_.size()); }
  float level(int32_t output) const { return levels_[output]; }

 private:
  std::vector<float> levels_;
};

// Quantiles of the labels of all ranks: interpolated without weights, a step function with them.
class LabelQuantiles {
 public:
  LabelQuantiles(const Context& context, const RowFields& fields)
      : all_(gather_fields(context, {context.group, fields.rows, fields.runs}, fields)),
        places_(count_weighted(context.arrays(), all_)),
        sorted_(context.arrays(), all_, places_, all_.labels.data(), Curve::Order::kAscending,
                all_.labels.data(), {PositiveRule::kLabelExceeds, -float_infinity()}) {}

  float at(float level) const {
    if (places_ == 0) return 0;
    const int64_t last = places_ - 1;
    if (!all_.weights.empty()) {
      // In float, as the level is: a tenth of ten equal weights is the first of them.
      const double total = sorted_.after(places_).positives;
      return sorted_.key_at(first_reaching(0, last, [&](int64_t place) {
        return static_cast<float>(sorted_.after(place + 1).positives / total) >= level;
      }));
    }
    const double position =
        clamped(level * static_cast<double>(last + 2) - 1, 0.0, static_cast<double>(last));
    const auto below = static_cast<int64_t>(position);
    const double low = sorted_.key_at(below);
    const double high = sorted_.key_at(lesser(below + 1, last));
    return static_cast<float>(low + (position - static_cast<double>(below)) * (high - low));
  }

 private:
  RowFields all_;
  int64_t places_;
  Curve sorted_;  // on which every row is a positive
};

class Quantile final : public AtLevels {
 public:
  explicit Quantile(const Params& params) : AtLevels(params, "quantile", params.quantile_alpha) {}

  std::vector<float> estimate_base_score(const Context& context, const RowFields& fields) override {
    const LabelQuantiles quantiles(context, fields);
    std::vector<float> scores(count());
    for (int32_t output = 0; output < count(); ++output)
      scores[output] = quantiles.at(level(output));
    return scores;
  }

  void gradients(const Context& context, const RowFields& fields, const float* margins,
                 int32_t /*round*/, GradientPair* out) override {
    for (int32_t output = 0; output < count(); ++output) {
      const int64_t plane = output * fields.rows;
      const ResidualScale scale = scales_.measure(context, fields, margins + plane, 0);
      if (scale.typical == 0) {
        context.memory().fill_zero(out + plane, fields.rows * sizeof(GradientPair));
      } else {
        run_loss(context, fields, SmoothQuantileLoss{scale, level(output)}, margins + plane,
                 fields.labels.data(), out + plane);
      }
    }
  }

  int32_t predict(Arrays& arrays, float* margins, int64_t rows, int32_t outputs) const override {
    if (outputs > 1) arrays.run(SortWithinRows{margins, rows, outputs}, rows);
    return outputs;
  }

 private:
  ResidualScales scales_;
};

class Expectile final : public AtLevels {
 public:
  explicit Expectile(const Params& params)
      : AtLevels(params, "expectile", params.expectile_alpha) {}

  // A Newton step from the mean for each level on its own, then made to ascend.
  std::vector<float> estimate_base_score(const Context& context, const RowFields& fields) override {
    const std::vector<float> mean = label_means(context, fields);
    const Buffer<float> start = constant_planes(context, mean, fields.rows);
    const Buffer<GradientPair> pairs(context.memory(), fields.rows);
    std::vector<float> scores;
    for (int32_t output = 0; output < count(); ++output) {
      run_loss(context, fields, ExpectileLoss{level(output)}, start.data(), fields.labels.data(),
               pairs.data());
      const float score =
          mean[0] + static_cast<float>(newton_step_of(context, pairs.data(), fields.rows));
      scores.push_back(output == 0 ? score : greater(score, scores.back()));
    }
    return scores;
  }

  std::vector<float> to_margin(const std::vector<float>& base_score) const override {
    std::vector<float> margins = LinkedObjective::to_margin(base_score);
    for (size_t output = 1; output < margins.size(); ++output) {
      const float gap = greater(base_score[output] - base_score[output - 1] - kLeastExpectileGap,
                                kLeastExpectileGap);
      margins[output] = gap + portable_log(-portable_expm1(-gap));  // the inverse of softplus
    }
    return margins;
  }

  void gradients(const Context& context, const RowFields& fields, const float* margins,
                 int32_t /*round*/, GradientPair* out) override {
    const int64_t rows = fields.rows;
    const float* expectiles =
        prepare_for_metrics(context.arrays(), margins, rows, count(), expectiles_);
    for (int32_t output = 0; output < count(); ++output) {
      run_loss(context, fields, ExpectileLoss{level(output)}, expectiles + output * rows,
               fields.labels.data(), out + output * rows);
    }
    if (count() > 1) context.arrays().run(ChainExpectiles{margins, out, rows, count()}, rows);
    for (int32_t output = 1; output < count(); ++output) {
      strengthen(context, fields, out + output * rows);
    }
  }

  int32_t predict(Arrays& arrays, float* margins, int64_t rows, int32_t outputs) const override {
    for (int32_t output = 1; output < outputs; ++output) {
      arrays.run(StackExpectile{margins + (output - 1) * rows, margins + output * rows}, rows);
    }
    return outputs;
  }

 private:
  // The hessian of a gap below 1 falls with its square, so `lambda` and `min_child_weight` would
  // freeze the gaps of small labels.
  static void strengthen(const Context& context, const RowFields& fields, GradientPair* pairs) {
    constexpr double kLeastMeanHessian = 1.0 / 32;
    const double hessian = sum_over_group(context, DerivativeTerms{pairs, true}, fields.rows);
    const double least = kLeastMeanHessian * total_weight(context, fields);
    if (hessian == 0 || hessian >= least) return;
    const auto factor = static_cast<float>(lesser<double>(least / hessian, kLargestFloat));
    context.arrays().run(ScalePairs{pairs, factor}, fields.rows);
  }

  Buffer<float> expectiles_;
};

}  // namespace

std::unique_ptr<Objective> make_order_statistic_objective(const Params& params) {
  if (params.objective == "reg:absoluteerror") {
    return std::make_unique<PseudoHuber>(params, "mae", 0.0F);
  }
  if (params.objective == "reg:pseudohubererror") {
    return std::make_unique<PseudoHuber>(params, "mphe", params.huber_slope);
  }
  if (params.objective == "reg:quantileerror") return std::make_unique<Quantile>(params);
  if (params.objective == "reg:expectileerror") return std::make_unique<Expectile>(params);
  return nullptr;
}

}  // namespace hornbeam
