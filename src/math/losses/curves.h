#pragma once

#include "math/elementary.h"
#include "math/kernel_list.h"
#include "math/losses/sorted.h"

// Metrics that lower a threshold through the predictions and watch what passes it.
namespace hornbeam {

// The weights of the positives and the negatives above a threshold.
struct CurvePoint {
  double positives;
  double negatives;
};

// Under the ROC curve between two points, times the product of the totals.
HB_PORTABLE double roc_area(CurvePoint from, CurvePoint to) {
  return (to.negatives - from.negatives) * (from.positives + to.positives) / 2;
}

// Under the precision-recall curve between two points, times the total of positives. In between,
// positives p and all rows n grow in proportion, p = offset + share * n, and precision p / n
// integrates over p to share * (gained + offset * log(n_to / n_from)).
HB_PORTABLE double precision_area(CurvePoint from, CurvePoint to) {
  const double gained = to.positives - from.positives;
  if (gained <= 0) return 0;
  const double added = gained + greater(to.negatives - from.negatives, 0.0);
  const double share = gained / added;
  const double before = from.positives + from.negatives;
  if (before == 0) return share * gained;
  return share * (gained + (from.positives - share * before) * portable_log1p(added / before));
}

// The approximate median significance of the Higgs boson challenge.
HB_PORTABLE double median_significance(CurvePoint point) {
  const double background = point.negatives + 10;
  const double signal = point.positives;
  const double excess = (signal + background) * portable_log1p(signal / background) - signal;
  return portable_sqrt(2 * greater(excess, 0.0));
}

// Which part of a row's weight is positive.
struct PositiveRule {
  enum Kind : uint8_t { kLabelIsShare, kLabelEquals, kLabelExceeds };

  Kind kind = kLabelIsShare;
  float value = 0;

  HB_PORTABLE float share(float label) const {
    if (kind == kLabelIsShare) return label;
    return (kind == kLabelEquals ? label == value : label > value) ? 1.0F : 0.0F;
  }
};

struct CurveSteps {
  const uint32_t* rows;
  const float* labels;
  RowWeights weights;
  PositiveRule rule;
  double* positives;
  double* negatives;

  HB_PORTABLE void operator()(int64_t place) const {
    const double share = rule.share(labels[rows[place]]);
    const double weight = weights[rows[place]];
    positives[place] = weighted(share, weight);
    negatives[place] = weighted(1 - share, weight);
  }
};

enum class CurveMeasure : uint8_t { kRocArea, kPrecisionArea, kSignificance };

// Measures at the end of each tie, given the running sums of the steps, and writes 0 elsewhere.
struct MeasureCurve {
  SortedView sorted;
  const double* positives;
  const double* negatives;
  CurveMeasure measure;
  double* out;

  HB_PORTABLE void operator()(int64_t place) const {
    out[place] = sorted.ends_tie(place) ? at_end_of_tie(place) : 0;
  }

  HB_PORTABLE double at_end_of_tie(int64_t place) const {
    const CurvePoint to{positives[place], negatives[place]};
    if (measure == CurveMeasure::kSignificance) return median_significance(to);
    const int64_t before = sorted.start_of_tie(place) - 1;
    const CurvePoint from =
        before < 0 ? CurvePoint{0, 0} : CurvePoint{positives[before], negatives[before]};
    return measure == CurveMeasure::kRocArea ? roc_area(from, to) : precision_area(from, to);
  }
};

using CurveKernels = KernelList<CurveSteps, MeasureCurve>;

}  // namespace hornbeam
