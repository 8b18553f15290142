#pragma once

#include "math/elementary.h"
#include "math/kernel_list.h"
#include "math/losses/pointwise.h"
#include "math/special_functions.h"

// The accelerated failure time model: log(time) = margin + scale * noise, where the time is known
// to lie between two bounds. Equal bounds are an exact time; 0 and infinity leave a side open.
namespace hornbeam {

inline constexpr ObjectiveTraits kAft{"survival:aft", Task::kAft, Link::kLog, "aft-nloglik",
                                      "aft_loss_param"};

enum class Noise : uint8_t { kNormal, kLogistic, kExtreme };

struct FailureTimeModel {
  static constexpr double kLargestDerivative = 15;
  static constexpr double kLeastLikelihood = 1e-12;

  Noise noise;
  double scale;

  // The noise's distribution at a point.
  struct Point {
    double z;
    double cumulative;
    double density;
    double score;      // the slope of the log density
    double curvature;  // minus the slope of the score

    HB_PORTABLE double density_slope() const { return weighted(score, density); }
  };

  HB_PORTABLE Point at(double z) const {
    if (noise == Noise::kNormal) {
      const double density = portable_exp(-z * z / 2) / portable_sqrt(2 * kPi);
      return {z, (1 + portable_erf(z / portable_sqrt(2.0))) / 2, density, -z, 1};
    }
    const double growth = portable_exp(lesser(z, 300.0));
    if (noise == Noise::kLogistic) {
      const double cumulative = growth / (1 + growth);
      const double density = cumulative / (1 + growth);
      return {z, cumulative, density, 1 - 2 * cumulative, 2 * density};
    }
    const double survival = portable_exp(-growth);
    return {z, 1 - survival, growth * survival, 1 - growth, growth};
  }

  HB_PORTABLE double standardized(float time, float margin) const {
    return (portable_log<double>(time) - margin) / scale;
  }

  HB_PORTABLE Point at_bound(float time, float margin) const {
    if (time <= 0) return {-double_infinity(), 0, 0, 0, 0};
    return time > kLargestFloat ? Point{double_infinity(), 1, 0, 0, 0}
                                : at(standardized(time, margin));
  }

  HB_PORTABLE double log_loss(float margin, float lower, float upper) const {
    const Point low = at_bound(lower, margin);
    const bool is_exact = lower == upper && lower > 0;
    const double likelihood =
        is_exact ? low.density : at_bound(upper, margin).cumulative - low.cumulative;
    // The floor comes before the unit of time, or long times would all lie on it.
    return -portable_log(greater(likelihood, kLeastLikelihood) / (is_exact ? scale * lower : 1));
  }

  HB_PORTABLE Derivatives derivatives(float margin, float lower, float upper) const {
    Point low = at_bound(lower, margin);
    if (lower == upper && lower > 0) return clipped(low.score, low.curvature, portable_abs(low.z));
    const Point high = at_bound(upper, margin);
    const double distance = greater(greater(low.z, -high.z), 0.0);
    const double mass = high.cumulative - low.cumulative;
    if (mass > 0) {
      const double score = (high.density - low.density) / mass;
      return clipped(score, score * score - (high.density_slope() - low.density_slope()) / mass,
                     distance);
    }
    // The interval holds no mass that a double can show. It is either so far out in a tail that the
    // limit there applies, or so short that it is an exact time.
    if (low.cumulative == 1 || high.cumulative == 0) {
      low = at(low.cumulative == 1 ? kLargestFloat : -kLargestFloat);
    }
    return clipped(low.score, low.curvature, distance);
  }

  // Takes derivatives in the standardised time, and the distance to the interval in it. Some tails
  // have no curvature, so the hessian is raised until a step ends within two scales of the bound.
  HB_PORTABLE Derivatives clipped(double score, double curvature, double distance) const {
    const double gradient = clamped(score / scale, -kLargestDerivative, +kLargestDerivative);
    const auto hessian =
        clamped<double>(curvature / (scale * scale), kLeastHessian, kLargestDerivative);
    const double least_hessian = portable_abs(gradient) / (scale * (distance + 2));
    return {static_cast<float>(gradient), static_cast<float>(greater(hessian, least_hessian))};
  }
};

struct TimeIntervals {
  const float* lower;
  const float* upper;
  RowWeights weights;
};

struct FailureTimeGradients {
  static constexpr int64_t kGrain = 1024;

  FailureTimeModel model;
  const float* margins;
  TimeIntervals times;
  GradientPair* out;

  HB_PORTABLE void operator()(int64_t row) const {
    const Derivatives pair = model.derivatives(margins[row], times.lower[row], times.upper[row]);
    store_weighted(out[row], pair.gradient, pair.hessian, times.weights[row]);
  }
};

struct FailureTimeLogLosses {
  static constexpr int64_t kGrain = 1024;

  FailureTimeModel model;
  const float* margins;
  TimeIntervals times;

  HB_PORTABLE double operator()(int64_t row) const {
    return weighted<double>(model.log_loss(margins[row], times.lower[row], times.upper[row]),
                            times.weights[row]);
  }
};

struct IntervalHits {
  const float* margins;
  TimeIntervals times;

  HB_PORTABLE double operator()(int64_t row) const {
    const double time = portable_exp<double>(margins[row]);
    const double hit = time >= times.lower[row] && time <= times.upper[row] ? 1 : 0;
    return weighted<double>(is_missing(margins[row]) ? time : hit, times.weights[row]);
  }
};

// Of a row's lower bound, or its upper one if that side is open. 0 if both are.
struct LogBounds {
  TimeIntervals times;

  HB_PORTABLE double operator()(int64_t row) const {
    const float bound = times.lower[row] > 0 ? times.lower[row] : times.upper[row];
    const float time = bound > 0 && bound <= kLargestFloat ? bound : 1;
    return weighted<double>(portable_log(time), times.weights[row]);
  }
};

struct IntervalLengths {
  TimeIntervals times;
  float* out;

  HB_PORTABLE void operator()(int64_t row) const { out[row] = times.upper[row] - times.lower[row]; }
};

using FailureTimeKernels = KernelList<FailureTimeGradients, IntervalLengths>;
using FailureTimeTerms = KernelList<FailureTimeLogLosses, IntervalHits, LogBounds>;

}  // namespace hornbeam
