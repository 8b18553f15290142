#pragma once

#include "math/elementary.h"
#include "math/kernel_list.h"
#include "math/losses/pointwise.h"

// These kernels run over rows. Softmax takes one class's plane at a time, so that it vectorises.
namespace hornbeam {

struct ClassPlanes {
  const float* values;
  int64_t rows;
  int32_t classes;

  // The first among equals; NaN if any value is.
  HB_PORTABLE float likeliest(int64_t row) const {
    int32_t best = 0;
    float best_value = values[row];
    bool any_missing = is_missing(best_value);
    for (int32_t other = 1; other < classes; ++other) {
      const float value = values[other * rows + row];
      best = greater(best, other * static_cast<int32_t>(value > best_value));
      best_value = greater(best_value, value);
      any_missing |= is_missing(value);
    }
    return any_missing ? missing_value() : static_cast<float>(best);
  }
};

// `earlier` is `peaks`, or for the first pass another class's plane.
struct SoftmaxPeaks {
  const float* earlier;
  const float* margins;
  float* peaks;

  HB_PORTABLE void operator()(int64_t row) const {
    peaks[row] = greater(earlier[row], margins[row]);
  }
};

struct SoftmaxTotals {
  const float* margins;
  const float* peaks;
  float* totals;

  HB_PORTABLE void operator()(int64_t row) const {
    totals[row] += portable_exp(margins[row] - peaks[row]);
  }
};

// What the two passes above found.
struct SoftmaxRows {
  const float* peaks;
  const float* totals;

  HB_PORTABLE float probability(int64_t row, float margin) const {
    return portable_exp(margin - peaks[row]) / totals[row];
  }
};

struct SoftmaxGradients {
  SoftmaxRows softmax;
  const float* margins;
  const float* labels;
  RowWeights weights;
  GradientPair* out;
  float label;

  HB_PORTABLE void operator()(int64_t row) const {
    const float probability = softmax.probability(row, margins[row]);
    store_weighted(out[row], probability - (labels[row] == label ? 1.0F : 0.0F),
                   greater(2 * probability * (1 - probability), kLeastHessian), weights[row]);
  }
};

struct ApplySoftmax {
  SoftmaxRows softmax;
  float* values;

  HB_PORTABLE void operator()(int64_t row) const {
    values[row] = softmax.probability(row, values[row]);
  }
};

// `out` may be the first plane.
struct PickClass {
  ClassPlanes scores;
  float* out;

  HB_PORTABLE void operator()(int64_t row) const { out[row] = scores.likeliest(row); }
};

// A label that is no class, as a row of weight 0 may have, reads class 0.
struct PickProbabilityOfLabel {
  ClassPlanes probabilities;
  const float* labels;
  float* out;

  HB_PORTABLE void operator()(int64_t row) const {
    const float label = labels[row];
    const bool known = label >= 0 && label < static_cast<float>(probabilities.classes);
    out[row] =
        probabilities.values[static_cast<int32_t>(known ? label : 0) * probabilities.rows + row];
  }
};

using SoftmaxKernels = KernelList<SoftmaxPeaks, SoftmaxTotals, SoftmaxGradients, ApplySoftmax,
                                  PickClass, PickProbabilityOfLabel>;

}  // namespace hornbeam
