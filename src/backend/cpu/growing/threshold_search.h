#pragma once

#include <span>

#include "backend/cpu/growing/score_bound.h"
#include "compute/split_search.h"

namespace hornbeam::cpu {

// NodeSearch::try_column for one output, which first rules most thresholds or categories out by
// their ScoreBound. Its margin is far wider than any rounding, so it never changes which split
// wins.
class ThresholdSearch {
 public:
  // `node` must outlive it.
  ThresholdSearch(Simd simd, bool wide, const TreeView& tree, const NodeSearch& node);

  // False if the node is too light for two children.
  bool can_split() const {
    return static_cast<double>(bound_.total.hessian) >= 2 * bound_.lightest;
  }

  // `node` is the constructor's, perhaps reading other cells.
  void search(const NodeSearch& node, int32_t index, const BinnedColumn& column, Split& best) const;

  // Whether parting any of these sums, with or without `missing`, from the rest of the node might
  // beat `best`.
  bool might_win(const GradientSum* sides, int32_t count, GradientSum missing,
                 const Split& best) const {
    return bound_.any_reaches(simd_, sides, count, missing, to_beat(best));
  }

  // Of the thresholds that a byte column of `bins` would try, from its running sums without the
  // empty bins. `ascend` says that their hessians never fall.
  double highest_bound(int32_t index, int32_t bins, std::span<const GradientSum> running,
                       bool ascend) const;
  bool might_win(double bound, const Split& best) const { return bound >= to_beat(best); }

 private:
  double to_beat(const Split& best) const;

  Simd simd_;
  const NodeSearch& node_;
  ScoreBound bound_;
  double parent_score_;
  double per_score_;
};

}  // namespace hornbeam::cpu
