#pragma once

#include "backend/cpu/simd.h"
#include "compute/split_search.h"

namespace hornbeam::cpu {

// NodeSearch::try_all_codes for numeric columns and one output, which first rules most thresholds
// out in vectors. It compares
//   G_left^2 / (H_left + lambda) + G_right^2 / (H_right + lambda),
// which no score exceeds, with the score to beat: in fixed-point units, without dividing, and with
// a margin far wider than any rounding. So it never changes which split wins.
class ThresholdSearch {
 public:
  ThresholdSearch(Simd simd, bool wide, const TreeView& tree, const NodeSearch& node);

  void search(int32_t index, const BinnedColumn& column, Split& best) const;

 private:
  struct Bound {
    GradientSum total;
    double lambda;
    double lightest;  // the smallest hessian that a child may have

    // Negative if the split cannot reach `target`.
    template <bool kWide>
    double lead(GradientSum left, double target) const;
  };

  double to_beat(const Split& best) const;

  // Writes each threshold's better lead, and returns whether any is not negative.
  bool measure(const GradientSum* running, int32_t count, GradientSum missing, double target,
               double* leads) const;

  Simd simd_;
  bool wide_;
  const NodeSearch& node_;
  Bound bound_;
  double per_score_;
};

}  // namespace hornbeam::cpu
