#pragma once

#include "math/elementary.h"
#include "math/kernel_list.h"
#include "math/losses/pointwise.h"

// Losses whose slope is bounded, so that an outlier pulls no harder than another. They have next
// to no curvature, so the hessian is that of a parabola that touches the loss from above, with
// which a Newton step does not overshoot. Both derivatives are scaled to give a typical row a
// hessian near 1, which makes `lambda` and `min_child_weight` mean the same in any unit.
namespace hornbeam {

struct ResidualScale {
  float typical;  // of the residuals; positive
  float centre;   // of the labels

  // Rows far from their labels keep some hessian, so that enough of them can form a leaf. Their
  // steps grow as they leave the centre behind, so that they arrive however far it is. The factor
  // does not look at the label, and so leaves the best prediction for a row where it was.
  HB_PORTABLE Derivatives adjusted(Derivatives pair, float margin) const {
    constexpr float kLeastShare = 1.0F / 32;
    const float factor = greater(kLeastShare * portable_abs(margin - centre) / typical, 1.0F);
    return {factor * pair.gradient, greater(factor * pair.hessian, kLeastShare)};
  }
};

// sqrt(1 + (residual / scale)^2), in double so that the square cannot overflow.
HB_PORTABLE double huber_stretch(double residual, double scale) {
  const double ratio = residual / scale;
  return portable_sqrt(1 + ratio * ratio);
}

inline constexpr ObjectiveTraits kAbsoluteError{
    .name = "reg:absoluteerror", .metric = "mae", .scaling = Scaling::kLocation};
inline constexpr ObjectiveTraits kPseudoHuber{.name = "reg:pseudohubererror",
                                              .metric = "mphe",
                                              .section = "pseudo_huber_param",
                                              .scaling = Scaling::kLocation};

// The absolute error, rounded off within `slope` of the label. A corner much sharper than the
// residuals would pin the rows that happen to lie on it, so it is widened until they have shrunk.
struct PseudoHuberLoss {
  static constexpr double kLeastWidth = 0.125;

  ResidualScale scale;
  float slope;  // 0 for the absolute error itself

  HB_PORTABLE Derivatives operator()(float margin, float label) const {
    const double width = greater<double>(slope, kLeastWidth * scale.typical);
    const double residual = margin - label;
    const double hessian = greater(scale.typical / width, 1.0) / huber_stretch(residual, width);
    return scale.adjusted({static_cast<float>(residual * hessian), static_cast<float>(hessian)},
                          margin);
  }
};

inline constexpr ObjectiveTraits kQuantile{.name = "reg:quantileerror",
                                           .link = Link::kSorted,
                                           .metric = "quantile",
                                           .section = "quantile_loss_param",
                                           .scaling = Scaling::kLocation};

// The pinball loss with its step replaced by a tanh.
struct SmoothQuantileLoss {
  static constexpr float kBandwidth = 0.04F;

  ResidualScale scale;
  float alpha;

  HB_PORTABLE Derivatives operator()(float margin, float label) const {
    const float x = (margin - label) / scale.typical / kBandwidth;
    const float step = portable_tanh(x);
    const float secant = step / x;
    return scale.adjusted(
        {0.5F * scale.typical * (step + 1 - 2 * alpha), 0.5F / kBandwidth * (x == 0 ? 1 : secant)},
        margin);
  }
};

// The weighted mean of this, squared, is the typical residual.
struct RootOfResidual {
  float largest;  // a residual counts as no more

  HB_PORTABLE double operator()(float margin, float label) const {
    return portable_sqrt(lesser(portable_abs(margin - label), largest));
  }
};

struct LabelWithin {
  float lowest;
  float highest;

  HB_PORTABLE double operator()(float /*prediction*/, float label) const {
    return lesser(label >= lowest ? 1.0F : 0.0F, label <= highest ? 1.0F : 0.0F);
  }
};

using RobustKernels = GradientKernelsOf<PseudoHuberLoss, SmoothQuantileLoss>;
using RobustTerms = RowTermsOf<RootOfResidual, LabelWithin>;

}  // namespace hornbeam
