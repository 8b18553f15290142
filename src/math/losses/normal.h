#pragma once

#include "math/losses/pointwise.h"

// The negative log likelihood of a normal distribution. A row has two margins, its mean and the
// logarithm of its variance. These kernels run over rows.
namespace hornbeam {

inline constexpr ObjectiveTraits kNormal{.name = "reg:normal", .metric = "normal-nloglik"};

struct NormalRows {
  const float* means;
  const float* log_variances;
  const float* labels;
  RowWeights weights;
};

struct NormalGradients {
  NormalRows rows;
  double least_variance;  // keeps it from falling for ever where the mean fits exactly
  double mean_factor;     // on both derivatives in the mean
  GradientPair* of_means;
  GradientPair* of_log_variances;

  // The true hessian in the log variance is z / 2, which vanishes with the residual. This one keeps
  // a step between -3 and 1.5.
  HB_PORTABLE void operator()(int64_t row) const {
    const double residual = static_cast<double>(rows.means[row]) - rows.labels[row];
    const double precision = portable_exp(-static_cast<double>(rows.log_variances[row]));
    const double z = (residual * residual + least_variance) * precision;
    const double hessian = precision * mean_factor;
    store_weighted(of_means[row], static_cast<float>(residual * hessian),
                   static_cast<float>(hessian), rows.weights[row]);
    store_weighted(of_log_variances[row], static_cast<float>((1 - z) / 2),
                   static_cast<float>((1 + 2 * z) / 6), rows.weights[row]);
  }
};

struct NormalLogLoss {
  NormalRows rows;

  HB_PORTABLE double operator()(int64_t row) const {
    constexpr double kLogTwoPi = 1.8378770664093453;
    const double residual = static_cast<double>(rows.means[row]) - rows.labels[row];
    const double log_variance = rows.log_variances[row];
    const double twice =
        kLogTwoPi + log_variance + residual * residual * portable_exp(-log_variance);
    return weighted<double>(twice / 2, rows.weights[row]);
  }
};

struct LabelDeviationSquared {
  double mean;

  HB_PORTABLE double operator()(float /*prediction*/, float label) const {
    return (label - mean) * (label - mean);
  }
};

using NormalKernels = KernelList<NormalGradients>;
using NormalTerms = KernelList<NormalLogLoss, RowTerms<LabelDeviationSquared>>;

}  // namespace hornbeam
