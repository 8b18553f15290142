#pragma once

#include "math/elementary.h"
#include "math/kernel_list.h"
#include "math/losses/pointwise.h"

// These kernels run over rows.
namespace hornbeam {

inline constexpr ObjectiveTraits kSoftprob{.name = "multi:softprob",
                                           .task = Task::kMulticlass,
                                           .link = Link::kSoftmax,
                                           .metric = "mlogloss",
                                           .section = "softmax_multiclass_param"};
inline constexpr ObjectiveTraits kSoftmax{.name = "multi:softmax",
                                          .task = Task::kMulticlass,
                                          .link = Link::kArgmax,
                                          .metric = "mlogloss",
                                          .section = "softmax_multiclass_param"};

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

// Some consecutive rows, which are walked class by class, so that the loops vectorise and the rows
// stay in the cache. A class's probability is its odds over the row's total.
template <int32_t kLanes>
struct SoftmaxBlock {
  static constexpr int32_t kRows = kLanes == 1 ? 1 : 256;

  int32_t size;
  float peaks[kRows];
  float totals[kRows];

  // Leaves the odds of each class in odds_of(label).
  template <class OddsOf>
  HB_PORTABLE void measure(ClassPlanes margins, int64_t first, int64_t end, OddsOf odds_of) {
    size = static_cast<int32_t>(lesser<int64_t>(kRows, end - first));
    for (int32_t at = 0; at < size; ++at) {
      peaks[at] = margins.values[first + at];
      totals[at] = 0;
    }
    for (int32_t label = 1; label < margins.classes; ++label) {
      const float* plane = margins.values + label * margins.rows + first;
      for (int32_t at = 0; at < size; ++at) peaks[at] = greater(peaks[at], plane[at]);
    }
    for (int32_t label = 0; label < margins.classes; ++label) {
      const float* plane = margins.values + label * margins.rows + first;
      float* odds = odds_of(label);
      for (int32_t at = 0; at < size; ++at) {
        odds[at] = portable_exp(plane[at] - peaks[at]);
        totals[at] += odds[at];
      }
    }
  }
};

// All that a class's probability needs of the row's other classes.
struct SoftmaxNorms {
  static constexpr int64_t kGrain = 4096;

  ClassPlanes margins;
  float* peaks;
  float* totals;

  template <int32_t kLanes>
  HB_PORTABLE void over(int64_t begin, int64_t end) const {
    SoftmaxBlock<kLanes> block;
    float odds[SoftmaxBlock<kLanes>::kRows];
    for (int64_t first = begin; first < end; first += block.size) {
      block.measure(margins, first, end, [&](int32_t) { return odds; });
      for (int32_t at = 0; at < block.size; ++at) peaks[first + at] = block.peaks[at];
      for (int32_t at = 0; at < block.size; ++at) totals[first + at] = block.totals[at];
    }
  }
};

// Calls use(row, label, probability) for each class of each row, which may overwrite that margin.
template <int32_t kLanes, class Use>
HB_PORTABLE void for_each_probability(ClassPlanes margins, int64_t begin, int64_t end, Use use) {
  // A CPU keeps the odds of this many classes, and works out any others twice.
  constexpr int32_t kKept = kLanes == 1 ? 0 : 32;
  SoftmaxBlock<kLanes> block;
  float odds[kKept + 1][SoftmaxBlock<kLanes>::kRows];
  const auto odds_of = [&](int32_t label) { return odds[lesser(label, +kKept)]; };
  for (int64_t first = begin; first < end; first += block.size) {
    block.measure(margins, first, end, odds_of);
    for (int32_t label = 0; label < margins.classes; ++label) {
      const float* plane = margins.values + label * margins.rows + first;
      float* kept = odds_of(label);
      if (label >= kKept) {
        for (int32_t at = 0; at < block.size; ++at)
          kept[at] = portable_exp(plane[at] - block.peaks[at]);
      }
      HB_INDEPENDENT_LOOP
      for (int32_t at = 0; at < block.size; ++at)
        use(first + at, label, kept[at] / block.totals[at]);
    }
  }
}

struct ClassLabels {
  const float* labels;
  RowWeights weights;

  HB_PORTABLE void store_gradient(GradientPair& out, int64_t row, int32_t label,
                                  float probability) const {
    const float truth = labels[row] == static_cast<float>(label) ? 1 : 0;
    // On average this is 2p(1 - p), as a bound on the curvature is. It keeps every step within 1.
    const float hessian = greater(portable_abs(probability - truth), kLeastHessian);
    store_weighted(out, probability - truth, hessian, weights[row]);
  }
};

struct SoftmaxGradients {
  static constexpr int64_t kGrain = 4096;

  ClassPlanes margins;
  ClassLabels truth;
  GradientPair* out;

  template <int32_t kLanes>
  HB_PORTABLE void over(int64_t begin, int64_t end) const {
    for_each_probability<kLanes>(
        margins, begin, end, [&](int64_t row, int32_t label, float probability) {
          truth.store_gradient(out[label * margins.rows + row], row, label, probability);
        });
  }
};

// One plane of those, from its own margins and the SoftmaxNorms.
struct ClassGradients {
  static constexpr int64_t kGrain = 8192;

  const float* margins;
  const float* peaks;
  const float* totals;
  int32_t label;
  ClassLabels truth;
  GradientPair* out;

  HB_PORTABLE void operator()(int64_t row) const {
    truth.store_gradient(out[row], row, label,
                         portable_exp(margins[row] - peaks[row]) / totals[row]);
  }
};

// `out` may be the margins.
struct ApplySoftmax {
  static constexpr int64_t kGrain = 4096;

  ClassPlanes margins;
  float* out;

  template <int32_t kLanes>
  HB_PORTABLE void over(int64_t begin, int64_t end) const {
    for_each_probability<kLanes>(margins, begin, end,
                                 [&](int64_t row, int32_t label, float probability) {
                                   out[label * margins.rows + row] = probability;
                                 });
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

using SoftmaxKernels = KernelList<SoftmaxNorms, SoftmaxGradients, ClassGradients, ApplySoftmax,
                                  PickClass, PickProbabilityOfLabel>;

}  // namespace hornbeam
