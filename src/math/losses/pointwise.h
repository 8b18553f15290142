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

struct SquaredLogLoss {
  HB_PORTABLE Derivatives operator()(float margin, float label) const {
    const float prediction = greater(margin, -1 + 1e-6F);
    const float error = portable_log1p(prediction) - portable_log1p(label);
    const float shifted = prediction + 1;
    return {error / shifted, greater((1 - error) / (shifted * shifted), 1e-6F)};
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

struct GammaLoss {
  HB_PORTABLE Derivatives operator()(float margin, float label) const {
    const float ratio = label / portable_exp(margin);
    return {1 - ratio, ratio};
  }
};

struct TweedieLoss {
  float power;

  HB_PORTABLE Derivatives operator()(float margin, float label) const {
    const float observed = weighted(portable_exp((1 - power) * margin), label);
    const float expected = portable_exp((2 - power) * margin);
    return {expected - observed, (power - 1) * observed + (2 - power) * expected};
  }
};

// sqrt(1 + (residual / scale)^2), in double so that the square cannot overflow.
HB_PORTABLE double huber_stretch(double residual, double scale) {
  const double ratio = residual / scale;
  return portable_sqrt(1 + ratio * ratio);
}

struct PseudoHuberLoss {
  float slope;

  HB_PORTABLE Derivatives operator()(float margin, float label) const {
    const double residual = margin - label;
    const double damping = 1 / huber_stretch(residual, slope);
    return {static_cast<float>(residual * damping),
            static_cast<float>(damping * damping * damping)};
  }
};

// The weighted mean of this, squared, is the `scale` of the two losses below.
struct RootOfResidual {
  HB_PORTABLE double operator()(float margin, float label) const {
    return portable_sqrt(portable_abs(margin - label));
  }
};

// The absolute error, rounded off within `scale` of the label. The hessian is that of the parabola
// that touches the loss from above, so a Newton step never overshoots.
struct SmoothAbsoluteLoss {
  float scale;  // positive

  HB_PORTABLE Derivatives operator()(float margin, float label) const {
    const double residual = margin - label;
    const double damping = 1 / huber_stretch(residual, scale);
    return {static_cast<float>(residual * damping), static_cast<float>(damping)};
  }
};

// The pinball loss with its step replaced by a tanh, and a hessian chosen in the same way.
struct SmoothQuantileLoss {
  static constexpr float kBandwidth = 0.04F;
  static constexpr float kLeastSecant = 3e-4F;

  float scale;  // positive
  float alpha;

  HB_PORTABLE Derivatives operator()(float margin, float label) const {
    const float x = (margin - label) / scale / kBandwidth;
    const float step = portable_tanh(x);
    const float secant = step / x;
    return {0.5F * scale * (step + 1 - 2 * alpha),
            0.5F / kBandwidth * (x == 0 ? 1 : greater(secant, kLeastSecant))};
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
  float positive_weight = 1;  // a further factor for rows whose label is 1

  HB_PORTABLE void operator()(int64_t row) const {
    const float label = labels[row];
    const float factor = label == 1 ? positive_weight : 1;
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
                                  GammaLoss, TweedieLoss, PseudoHuberLoss, SmoothAbsoluteLoss,
                                  SmoothQuantileLoss, ExpectileLoss>,
                KernelList<ApplySigmoid, ApplyExp, ApplyStep, MaskWeightless>>;
using PointwiseTerms = RowTermsOf<LabelItself, LabelEquals, RootOfResidual>;

}  // namespace hornbeam
