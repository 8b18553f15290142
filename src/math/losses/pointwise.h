#pragma once

#include "math/elementary.h"
#include "math/gradient.h"
#include "math/kernel_list.h"
#include "math/losses/row_terms.h"
#include "math/objective_traits.h"

// Losses of one margin and one label. Each returns its two derivatives in the margin, and declares
// its objectives. It may also have:
//   from(params), which makes it from its parameters;
//   metric_argument(), which follows an @ in the name of its metric;
//   unit_factor(mean, mean_square), a factor on both derivatives, from those two means of the
//     labels. Where hessians depend on the label's unit, it keeps `lambda` and `min_child_weight`
//     from outweighing all rows.
namespace hornbeam {

// Keeps a row whose probability has saturated from vanishing.
constexpr float kLeastHessian = 1e-16F;

struct Derivatives {
  float gradient;
  float hessian;
};

struct SquaredLoss {
  static constexpr ObjectiveTraits kObjectives[] = {{.name = "reg:squarederror",
                                                     .metric = "rmse",
                                                     .section = "reg_loss_param",
                                                     .scaling = Scaling::kLocation}};

  HB_PORTABLE Derivatives operator()(float margin, float label) const {
    return {margin - label, 1};
  }
};

struct LogisticLoss {
  static constexpr ObjectiveTraits kObjectives[] = {{.name = "binary:logistic",
                                                     .task = Task::kBinary,
                                                     .link = Link::kLogit,
                                                     .metric = "logloss",
                                                     .section = "reg_loss_param",
                                                     .labels = LabelRange::kProbability},
                                                    {.name = "binary:logitraw",
                                                     .task = Task::kBinary,
                                                     .metric = "logloss",
                                                     .section = "reg_loss_param",
                                                     .labels = LabelRange::kProbability},
                                                    {.name = "reg:logistic",
                                                     .link = Link::kLogit,
                                                     .metric = "rmse",
                                                     .section = "reg_loss_param",
                                                     .labels = LabelRange::kProbability}};

  HB_PORTABLE Derivatives operator()(float margin, float label) const {
    const float probability = sigmoid(margin);
    return {probability - label, greater(probability * (1 - probability), kLeastHessian)};
  }
};

struct HingeLoss {
  static constexpr ObjectiveTraits kObjectives[] = {{.name = "binary:hinge",
                                                     .task = Task::kBinary,
                                                     .link = Link::kSign,
                                                     .metric = "error",
                                                     .labels = LabelRange::kZeroOrOne,
                                                     .intercept = Intercept::kMajority}};

  HB_PORTABLE Derivatives operator()(float margin, float label) const {
    const float side = 2 * label - 1;
    const bool violated = margin * side < 1;
    return {violated ? -side : 0, violated ? 1 : 0x1p-126F};
  }
};

// Stands in for -1 and below, where log1p has no value.
constexpr float kAboveMinusOne = -1 + 1e-6F;

// The true hessian turns negative for predictions far above the label. This one is at least the
// slope of the gradient between the two, so that a row's step does not pass its label.
struct SquaredLogLoss {
  static constexpr ObjectiveTraits kObjectives[] = {{.name = "reg:squaredlogerror",
                                                     .metric = "rmsle",
                                                     .labels = LabelRange::kAboveMinusOne,
                                                     .intercept = Intercept::kMeanOfLog1p}};

  // The largest labels have the smallest hessians, and get about 1.
  static double unit_factor(double mean, double mean_square) {
    return greater(mean_square + 2 * mean + 1, 1.0);
  }

  HB_PORTABLE Derivatives operator()(float margin, float label) const {
    const float residual = margin - label;
    const float excess = greater(residual / (label + 1), kAboveMinusOne);
    const float shifted = (excess + 1) * (label + 1);
    const float gradient = portable_log1p(excess) / shifted;
    const float secant = gradient / residual;
    return {gradient, greater(1 / (shifted * shifted), residual > 0 ? secant : 0)};
  }
};

// The same loss with margins on the scale of log(1 + label), where it is the squared error.
struct SquaredLog1pLoss {
  static constexpr ObjectiveTraits kObjectives[] = {{.name = "reg:squaredlog1perror",
                                                     .link = Link::kLog1p,
                                                     .metric = "rmsle",
                                                     .labels = LabelRange::kAboveMinusOne,
                                                     .intercept = Intercept::kMeanOfLog1p}};

  HB_PORTABLE Derivatives operator()(float margin, float label) const {
    return {margin - portable_log1p(label), 1};
  }
};

// Labels count as multiples of a typical positive one, if that is below 1. Counts stay as they are,
// since rare events are rightly weak evidence.
inline double rate_factor(double mean, double mean_square, float power) {
  return mean_square < mean ? portable_pow(mean / mean_square, 2.0 - power) : 1;
}

// A leaf's best value is log(observed / expected), of the sums over its rows. Newton's step gives
// the observed part a share of power - 1 in the hessian, and has no bound as that nears 0 or 1. A
// share of power / 3 bounds it, as in XGBoost. A half is Halley's step, which never goes too far,
// so a larger share would only be slower.
HB_PORTABLE Derivatives toward_ratio(float observed, float expected, float power) {
  const float share = lesser(power / 3, 0.5F);
  return {expected - observed, share * observed + (1 - share) * expected};
}

struct PoissonLoss {
  static constexpr ObjectiveTraits kObjectives[] = {{.name = "count:poisson",
                                                     .link = Link::kLog,
                                                     .metric = "poisson-nloglik",
                                                     .section = "poisson_regression_param",
                                                     .labels = LabelRange::kNotNegative,
                                                     .scaling = Scaling::kRate,
                                                     .keeps_total = true}};

  static double unit_factor(double mean, double square) { return rate_factor(mean, square, 1); }

  HB_PORTABLE Derivatives operator()(float margin, float label) const {
    return toward_ratio(label, portable_exp(margin), 1);
  }
};

struct GammaLoss {
  static constexpr ObjectiveTraits kObjectives[] = {{.name = "reg:gamma",
                                                     .link = Link::kLog,
                                                     .metric = "gamma-deviance",
                                                     .section = "reg_loss_param",
                                                     .labels = LabelRange::kPositive,
                                                     .scaling = Scaling::kRate}};

  HB_PORTABLE Derivatives operator()(float margin, float label) const {
    return toward_ratio(label / portable_exp(margin), 1, 2);
  }
};

struct TweedieLoss {
  static constexpr ObjectiveTraits kObjectives[] = {{.name = "reg:tweedie",
                                                     .link = Link::kLog,
                                                     .metric = "tweedie-nloglik",
                                                     .section = "tweedie_regression_param",
                                                     .labels = LabelRange::kNotNegative,
                                                     .scaling = Scaling::kRate,
                                                     .keeps_total = true}};

  float power;

  static TweedieLoss from(const auto& params) { return {params.tweedie_variance_power}; }
  float metric_argument() const { return power; }
  double unit_factor(double mean, double square) const { return rate_factor(mean, square, power); }

  HB_PORTABLE Derivatives operator()(float margin, float label) const {
    return toward_ratio(weighted(portable_exp((1 - power) * margin), label),
                        portable_exp((2 - power) * margin), power);
  }
};

inline constexpr ObjectiveTraits kExpectile{.name = "reg:expectileerror",
                                            .link = Link::kStacked,
                                            .metric = "expectile",
                                            .section = "expectile_loss_param",
                                            .scaling = Scaling::kLocation};

struct ExpectileLoss {
  float alpha;

  HB_PORTABLE Derivatives operator()(float prediction, float label) const {
    const float residual = prediction - label;
    const float share = residual >= 0 ? 1 - alpha : alpha;
    return {share * residual, share};
  }
};

template <class Loss>
struct PointwiseGradients {
  Loss loss;
  const float* margins;
  const float* labels;
  RowWeights weights;
  GradientPair* out;
  float positive_factor = 1;  // on the weight of rows whose label is 1
  float other_factor = 1;

  HB_PORTABLE void operator()(int64_t row) const {
    const float label = labels[row];
    const float factor = label == 1 ? positive_factor : other_factor;
    const Derivatives derivatives = loss(margins[row], label);
    store_weighted(out[row], derivatives.gradient, derivatives.hessian, weights[row] * factor);
  }
};

// In these four, `out` may be `margins`.
struct ApplySigmoid {
  const float* margins;
  float* out;

  HB_PORTABLE void operator()(int64_t index) const { out[index] = sigmoid(margins[index]); }
};

struct ApplyExp {
  const float* margins;
  float* out;

  HB_PORTABLE void operator()(int64_t index) const { out[index] = portable_exp(margins[index]); }
};

struct ApplyExpm1 {
  const float* margins;
  float* out;

  HB_PORTABLE void operator()(int64_t index) const { out[index] = portable_expm1(margins[index]); }
};

struct ApplyStep {
  const float* margins;
  float* out;

  HB_PORTABLE void operator()(int64_t index) const { out[index] = margins[index] > 0 ? 1 : 0; }
};

template <class... Losses>
using GradientKernelsOf = KernelList<PointwiseGradients<Losses>...>;

using PointwiseKernels = KernelList<PointwiseGradients<ExpectileLoss>, ApplySigmoid, ApplyExp,
                                    ApplyExpm1, ApplyStep, MaskWeightless>;
using PointwiseTerms = RowTermsOf<LabelItself, LabelSquared, LabelLog1p, LabelEquals>;

}  // namespace hornbeam
