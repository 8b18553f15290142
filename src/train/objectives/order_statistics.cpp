// Objectives for the median, a robust mean, quantiles and expectiles of the label.
#include <algorithm>

#include "train/objectives/families.h"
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
class PseudoHuber final : public Objective {
 public:
  explicit PseudoHuber(const Params& params)
      : Objective(params), slope_(params.objective == kPseudoHuber.name ? params.huber_slope : 0) {}

  int32_t outputs(int32_t label_columns) const override { return greater(label_columns, 1); }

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
class AtLevels : public Objective {
 public:
  AtLevels(const Params& params, const std::vector<float>& levels)
      : Objective(params),
        levels_(checked_levels(levels, join_text(traits().metric, "_alpha"), name())) {}

  int32_t outputs(int32_t /*label_columns*/) const override { return count(); }

  void check(const Context& context, const RowFields& fields) const override {
    check_one_label_column(context, fields, name());
    Objective::check(context, fields);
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
  explicit Quantile(const Params& params) : AtLevels(params, params.quantile_alpha) {}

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

 private:
  ResidualScales scales_;
};

class Expectile final : public AtLevels {
 public:
  explicit Expectile(const Params& params) : AtLevels(params, params.expectile_alpha) {}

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
    std::vector<float> margins = Objective::to_margin(base_score);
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
  if (params.objective == kQuantile.name) return std::make_unique<Quantile>(params);
  if (params.objective == kExpectile.name) return std::make_unique<Expectile>(params);
  return std::make_unique<PseudoHuber>(params);
}

}  // namespace hornbeam
