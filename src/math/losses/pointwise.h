#pragma once

#include "math/elementary.h"
#include "math/gradient.h"
#include "math/kernel_list.h"
#include "math/losses/row_terms.h"

// Losses of one margin and one label. Each returns its two derivatives in the margin.
namespace hornbeam {

// Keeps a row whose probability has saturated from vanishing.
constexpr float kLeastHessian = 1e-16F;

struct Derivatives {
  float gradient;
  float hessian;
};

struct SquaredLoss {
  HB_PORTABLE Derivatives operator()(float margin, float label) const {
    return {margin - label, 1};
  }
};

struct LogisticLoss {
  HB_PORTABLE Derivatives operator()(float margin, float label) const {
    const float probability = sigmoid(margin);
    return {probability - label, greater(probability * (1 - probability), kLeastHessian)};
  }
};

struct HingeLoss {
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
  HB_PORTABLE Derivatives operator()(float margin, float label) const {
    const float residual = margin - label;
    const float excess = greater(residual / (label + 1), kAboveMinusOne);
    const float shifted = (excess + 1) * (label + 1);
    const float gradient = portable_log1p(excess) / shifted;
    const float secant = gradient / residual;
    return {gradient, greater(1 / (shifted * shifted), residual > 0 ? secant : 0)};
  }
};

// The hessian is inflated by exp(max_delta_step), which damps steps where counts are scarce.
struct PoissonLoss {
  float hessian_factor;

  HB_PORTABLE Derivatives operator()(float margin, float label) const {
    const float mean = portable_exp(margin);
    return {mean - label, mean * hessian_factor};
  }
};

// A leaf's best value is log(observed / expected), of the sums over its rows. Newton's step gives
// the observed part a share of power - 1 in the hessian, and has no bound as that nears 0 or 1. A
// half makes it Halley's step, which never goes too far; a smaller share keeps the total better.
HB_PORTABLE Derivatives toward_ratio(float observed, float expected, float power) {
  const float share = clamped(power - 1, 0.2F, 0.5F);
  return {expected - observed, share * observed + (1 - share) * expected};
}

struct GammaLoss {
  HB_PORTABLE Derivatives operator()(float margin, float label) const {
    return toward_ratio(label / portable_exp(margin), 1, 2);
  }
};

struct TweedieLoss {
  float power;

  HB_PORTABLE Derivatives operator()(float margin, float label) const {
    return toward_ratio(weighted(portable_exp((1 - power) * margin), label),
                        portable_exp((2 - power) * margin), power);
  }
};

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

// In these three, `out` may be `margins`.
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

struct ApplyStep {
  const float* margins;
  float* out;

  HB_PORTABLE void operator()(int64_t index) const { out[index] = margins[index] > 0 ? 1 : 0; }
};

template <class... Losses>
using GradientKernelsOf = KernelList<PointwiseGradients<Losses>...>;

using PointwiseKernels =
    JoinKernels<GradientKernelsOf<SquaredLoss, LogisticLoss, HingeLoss, SquaredLogLoss, PoissonLoss,
                                  GammaLoss, TweedieLoss, ExpectileLoss>,
                KernelList<ApplySigmoid, ApplyExp, ApplyStep, MaskWeightless>>;
using PointwiseTerms = RowTermsOf<LabelItself, LabelSquared, LabelLog1p, LabelEquals>;

}  // namespace hornbeam
