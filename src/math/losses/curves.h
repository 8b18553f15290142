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

  HB_PORTABLE CurvePoint operator+(CurvePoint other) const {
    return {positives + other.positives, negatives + other.negatives};
  }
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
    const float equals = label == value ? 1 : 0;
    const float exceeds = label > value ? 1 : 0;
    return kind == kLabelIsShare ? label : (kind == kLabelEquals ? equals : exceeds);
  }
};

// Runs over rows. An entry carries its positive share.
struct MakeCurveEntries {
  const float* values;
  float sign;
  const float* labels;
  PositiveRule rule;
  RowWeights weights;
  uint64_t* entries;

  HB_PORTABLE void operator()(int64_t row) const {
    const uint32_t key = sort_key(sign * values[row]);
    entries[row] = make_entry(weights[row] == 0 ? kWeightlessKey : key,
                              bits_as<uint32_t>(rule.share(labels[row])));
  }
};

// Only the point at the end of each block of places is stored, and kernels walk on from there.
struct CurveView {
  SortedView sorted;
  const uint32_t* weights;  // null, or the bits of a float for each place
  const CurvePoint* block_ends;

  HB_PORTABLE CurvePoint step(int64_t place) const {
    const double share = bits_as<float>(load_of(sorted.entries[place]));
    const double weight = weights != nullptr ? bits_as<float>(weights[place]) : 1;
    return {share * weight, (1 - share) * weight};
  }

  HB_PORTABLE CurvePoint steps(int64_t begin, int64_t end) const {
    CurvePoint sum{0, 0};
    for (int64_t place = begin; place < end; ++place) sum = sum + step(place);
    return sum;
  }

  HB_PORTABLE CurvePoint before(int64_t block) const {
    return block == 0 ? CurvePoint{0, 0} : block_ends[block - 1];
  }

  HB_PORTABLE CurvePoint after(int64_t places) const {
    const int64_t block = greater<int64_t>(places - 1, 0) / kRunningSumBlock;
    return steps(block * kRunningSumBlock, places) + before(block);
  }
};

// Runs over blocks.
struct SumCurveBlocks {
  static constexpr int64_t kGrain = 256;

  CurveView curve;
  CurvePoint* out;

  HB_PORTABLE void operator()(int64_t block) const {
    const int64_t begin = block * kRunningSumBlock;
    out[block] = curve.steps(begin, lesser(begin + kRunningSumBlock, curve.sorted.count));
  }
};

// Runs once.
struct FindCurvePoint {
  CurveView curve;
  int64_t places;
  CurvePoint* out;

  HB_PORTABLE void operator()(int64_t /*index*/) const {
    const bool missing = places > 0 && curve.sorted.key(0) == kMissingKey;
    *out = missing ? CurvePoint{missing_value(), missing_value()} : curve.after(places);
  }
};

enum class CurveMeasure : uint8_t { kRocArea, kPrecisionArea, kSignificance };

// Runs over blocks, and measures at the end of each tie among the first `places`. It gives the sum
// of the areas, or the largest significance.
struct MeasureCurve {
  static constexpr int64_t kGrain = 128;

  CurveView curve;
  CurveMeasure measure;
  int64_t places;

  HB_PORTABLE double operator()(int64_t block) const {
    const int64_t begin = block * kRunningSumBlock;
    const int64_t end = lesser(begin + kRunningSumBlock, places);
    // A block that lies within one tie has no need to look for its start.
    if (curve.sorted.key(begin) == curve.sorted.key(end - 1) && !curve.sorted.ends_tie(end - 1)) {
      return 0;
    }
    const CurvePoint before = curve.before(block);
    const int64_t start_of_tie = curve.sorted.start_of_tie(begin);
    CurvePoint from = start_of_tie == begin ? before : curve.after(start_of_tie);
    CurvePoint within{0, 0};
    double result = 0;
    for (int64_t place = begin; place < end; ++place) {
      within = within + curve.step(place);
      if (!curve.sorted.ends_tie(place)) continue;
      const CurvePoint to = within + before;
      if (measure == CurveMeasure::kRocArea) {
        result += roc_area(from, to);
      } else if (measure == CurveMeasure::kPrecisionArea) {
        result += precision_area(from, to);
      } else {
        result = greater(result, median_significance(to));
      }
      from = to;
    }
    return result;
  }
};

using CurveKernels = JoinKernels<KernelList<MakeCurveEntries, SumCurveBlocks, FindCurvePoint>,
                                 RunningSumKernels<CurvePoint>>;
using CurveTerms = KernelList<MeasureCurve>;

}  // namespace hornbeam
