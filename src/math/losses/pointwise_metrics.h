#pragma once

#include "math/elementary.h"
#include "math/losses/pointwise.h"
#include "math/losses/robust.h"
#include "math/special_functions.h"

// What one prediction and its label add to a metric. Residuals are doubles, so that their squares
// hold for any float.
namespace hornbeam {

HB_PORTABLE double residual_of(float prediction, float label) {
  return static_cast<double>(prediction) - label;
}

// Finite even for a certain, wrong prediction.
HB_PORTABLE float surprise(float probability) {
  return -portable_log(greater(probability, 1e-16F));
}

struct SquaredError {
  HB_PORTABLE double operator()(float prediction, float label) const {
    const double residual = residual_of(prediction, label);
    return residual * residual;
  }
};

struct SquaredLogError {
  HB_PORTABLE double operator()(float prediction, float label) const {
    return SquaredError()(portable_log1p(greater(prediction, +kAboveMinusOne)),
                          portable_log1p(label));
  }
};

struct AbsoluteError {
  HB_PORTABLE double operator()(float prediction, float label) const {
    return portable_abs(residual_of(prediction, label));
  }
};

struct RelativeError {
  HB_PORTABLE double operator()(float prediction, float label) const {
    return portable_abs(residual_of(prediction, label) / label);
  }
};

// slope^2 (stretch - 1), in a form that does not cancel for small residuals.
struct PseudoHuberError {
  float slope;

  HB_PORTABLE double operator()(float prediction, float label) const {
    const double residual = residual_of(prediction, label);
    return residual * residual / (huber_stretch(residual, slope) + 1);
  }
};

struct PinballError {
  float alpha;

  HB_PORTABLE double operator()(float prediction, float label) const {
    const double residual = residual_of(prediction, label);
    return greater(residual * (1 - alpha), residual * -alpha);
  }
};

struct ExpectileError {
  float alpha;

  HB_PORTABLE double operator()(float prediction, float label) const {
    return ExpectileLoss{alpha}(prediction, label).hessian * SquaredError()(prediction, label);
  }
};

struct BinaryLogLoss {
  HB_PORTABLE double operator()(float probability, float label) const {
    return label * surprise(probability) + (1 - label) * surprise(1 - probability);
  }
};

struct LogLossOfMargin {
  HB_PORTABLE double operator()(float margin, float label) const {
    return label * softplus(-margin) + (1 - label) * softplus(margin);
  }
};

struct BinaryMistake {
  float threshold;

  HB_PORTABLE double operator()(float prediction, float label) const {
    const float mistake = prediction > threshold ? 1 - label : label;
    return is_missing(prediction) ? prediction : mistake;
  }
};

struct ClassLogLoss {
  HB_PORTABLE double operator()(float probability_of_label, float /*label*/) const {
    return surprise(probability_of_label);
  }
};

struct ClassMistake {
  HB_PORTABLE double operator()(float likeliest_class, float label) const {
    return lesser(portable_abs(likeliest_class - label), 1.0F);
  }
};

struct PoissonLogLoss {
  HB_PORTABLE double operator()(float prediction, float label) const {
    const double mean = greater(prediction, 1e-16F);
    return portable_log_gamma(label + 1.0) + mean - label * portable_log(mean);
  }
};

// Stands in for a zero, where the gamma distribution has no density.
constexpr float kGammaFloor = 1e-6F;

struct GammaLogLoss {
  HB_PORTABLE double operator()(float prediction, float label) const {
    const double mean = prediction <= 0 ? kGammaFloor : prediction;
    return label / mean + portable_log(mean);
  }
};

struct GammaDeviance {
  HB_PORTABLE double operator()(float prediction, float label) const {
    const double shift = lesser(prediction, label) == 0 ? kGammaFloor : 0.0F;
    const double ratio = (label + shift) / (prediction + shift);
    return 2 * (ratio - 1 - portable_log(ratio));
  }
};

struct TweedieLogLoss {
  float power;  // above 1

  HB_PORTABLE double operator()(float prediction, float label) const {
    const double mean = prediction;
    const double powered = portable_pow(mean, 1.0 - power);
    return powered * (mean / (2.0 - power) - label / (1.0 - power));
  }
};

using PointwiseMetricTerms =
    RowTermsOf<SquaredError, SquaredLogError, AbsoluteError, RelativeError, PseudoHuberError,
               PinballError, ExpectileError, BinaryLogLoss, LogLossOfMargin, BinaryMistake,
               ClassLogLoss, ClassMistake, PoissonLogLoss, GammaLogLoss, GammaDeviance,
               TweedieLogLoss>;

}  // namespace hornbeam
