#pragma once

#include "math/elementary.h"
#include "math/kernel_list.h"
#include "math/losses/pointwise.h"

// Softmax runs over rows, in passes with at most one inner loop, of at least one step: that is the
// shape which GCC vectorises across rows.
namespace hornbeam {

struct ClassPlanes {
  const float* values;
  int64_t rows;
  int32_t classes;

  template <class Visit>
  HB_PORTABLE void visit_row(int64_t row, const Visit& visit) const {
    const float* value = values + row;
    int32_t left = classes;
    do {
      visit(*value);
      value += rows;
    } while (--left != 0);
  }

  // The first among equals.
  HB_PORTABLE int32_t likeliest(int64_t row) const {
    int32_t best = 0;
    float best_value = values[row];
    for (int32_t other = 1; other < classes; ++other) {
      const float value = values[other * rows + row];
      best = value > best_value ? other : best;
      best_value = greater(best_value, value);
    }
    return best;
  }
};

struct SoftmaxPeaks {
  ClassPlanes margins;
  float* peaks;

  HB_PORTABLE void operator()(int64_t row) const {
    float peak = -kLargestFloat;
    margins.visit_row(row, [&](float margin) { peak = greater(peak, margin); });
    peaks[row] = peak;
  }
};

struct SoftmaxTotals {
  ClassPlanes margins;
  const float* peaks;
  float* totals;

  HB_PORTABLE void operator()(int64_t row) const {
    const float peak = peaks[row];
    float total = 0;
    margins.visit_row(row, [&](float margin) { total += portable_exp(margin - peak); });
    totals[row] = total;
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

// For the plane of one class.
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

// For the plane of one class.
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

  HB_PORTABLE void operator()(int64_t row) const {
    out[row] = static_cast<float>(scores.likeliest(row));
  }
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
