#include "backend/cpu/growing/threshold_search.h"

#include <algorithm>
#include <array>
#include <utility>

namespace hornbeam::cpu {
namespace {
constexpr double kMargin = 1 - 0x1p-30;
}

ThresholdSearch::ThresholdSearch(Simd simd, bool wide, const TreeView& tree, const NodeSearch& node)
    : simd_(simd),
      node_(node),
      bound_{node.total(0), tree.rules.regularisation.lambda * tree.scales[0].per_hessian,
             greater(1.0, tree.rules.min_child_weight * tree.scales[0].per_hessian) * kMargin,
             wide},
      parent_score_(node.parent_score()),
      per_score_(tree.scales[0].per_gradient * tree.scales[0].per_gradient *
                 tree.scales[0].hessian_unit) {}

double ThresholdSearch::to_beat(const Split& best) const {
  return (parent_score_ + best.gain) * per_score_ * kMargin;
}

double ThresholdSearch::highest_bound(int32_t index, int32_t bins,
                                      std::span<const GradientSum> running, bool ascend) const {
  std::array<double, kByteCodes> bounds;      // NOLINT(*-member-init): never read
  std::array<GradientSum, kByteCodes> drawn;  // NOLINT(*-member-init): written before it is read
  const GradientSum missing = bound_.total - running.back();
  const GradientSum* sides = running.data();
  auto count = static_cast<int32_t>(running.size());
  if (ascend && count > 1 && node_.draws_thresholds({.bins = bins})) {
    const BinnedColumn occupied{.first_cell = 0, .bins = std::exchange(count, 0) - 1};
    node_.reading(sides).draw_codes(index, occupied,
                                    [&](int32_t code) { drawn[count++] = sides[code - 1]; });
    sides = drawn.data();
  }
  return bound_.measure(simd_, sides, count, missing, bounds.data());
}

void ThresholdSearch::search(const NodeSearch& node, int32_t index, const BinnedColumn& column,
                             Split& best) const {
  if (node.draws_thresholds(column)) return node.try_column(index, column, best);
  constexpr int32_t kBlock = 256;
  const GradientSum missing = node.missing(column, 0);
  std::array<double, kBlock> all_bounds;  // NOLINT(*-member-init): written before it is read
  std::array<GradientSum, kBlock> bins;   // NOLINT(*-member-init): written before it is read
  double* bounds = all_bounds.data();
  for (int32_t first = 0; first < column.bins; first += kBlock) {
    const int32_t count = lesser(kBlock, column.bins - first);
    const GradientSum* sides = node.running(column, 0) + first;
    if (column.categorical) {
      with_simd(simd_, [&](auto) {
        std::transform(sides + 1, sides + 1 + count, sides, bins.begin(), std::minus());
      });
      sides = bins.data();
    }
    if (!might_win(sides, count, missing, best)) continue;
    const double highest = bound_.measure(simd_, sides, count, missing, bounds);
    const auto attempt = [&](int64_t i) {
      node.try_code(index, column, first + static_cast<int32_t>(i) + 1, !missing.is_zero(), best);
    };
    // The threshold with the highest bound is tried first, so that its score rules others out.
    const int64_t top = std::find(bounds, bounds + count, highest) - bounds;
    attempt(top);
    for (int64_t i = 0;; ++i) {
      const auto reaches = [target = to_beat(best)](double bound) { return bound >= target; };
      i = std::find_if(bounds + i, bounds + count, reaches) - bounds;
      if (i == count) break;
      // Thresholds around empty bins tie, and the first or the last of them wins. Threshold 0 has
      // an order of its own, so the one after it counts as a first.
      const bool is_inner = !column.categorical && i > 1 && i + 1 < count &&
                            (sides[i] - sides[i - 1]).is_zero() &&
                            (sides[i + 1] - sides[i]).is_zero();
      if (i != top && !is_inner) attempt(i);
    }
  }
}

}  // namespace hornbeam::cpu
