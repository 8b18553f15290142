#include "backend/cpu/threshold_search.h"

#include <algorithm>
#include <array>

namespace hornbeam::cpu {
namespace {
constexpr double kMargin = 1 - 0x1p-30;
}

template <bool kWide>
double ThresholdSearch::Bound::lead(GradientSum left, double target) const {
  const auto real = [](int64_t value) {
    return kWide ? static_cast<double>(value) : small_integer_to_double(value);
  };
  const double left_gradient = real(left.gradient);
  const double left_hessian = real(left.hessian);
  // Wide sums lose bits as doubles, so they are subtracted first.
  const double right_gradient =
      kWide ? real(total.gradient - left.gradient) : real(total.gradient) - left_gradient;
  const double right_hessian =
      kWide ? real(total.hessian - left.hessian) : real(total.hessian) - left_hessian;
  const double left_curve = left_hessian + lambda;
  const double right_curve = right_hessian + lambda;
  const double lead = (left_gradient * left_gradient - target * left_curve) * right_curve +
                      right_gradient * right_gradient * left_curve;
  return lesser(left_hessian, right_hessian) >= lightest ? lead : -1;
}

ThresholdSearch::ThresholdSearch(Simd simd, bool wide, const TreeView& tree, const NodeSearch& node)
    : simd_(simd),
      wide_(wide),
      node_(node),
      bound_{node.total(0), tree.rules.regularisation.lambda * tree.scales[0].per_hessian,
             greater(1.0, tree.rules.min_child_weight * tree.scales[0].per_hessian) * kMargin},
      per_score_(tree.scales[0].per_gradient * tree.scales[0].per_gradient *
                 tree.scales[0].hessian_unit) {}

double ThresholdSearch::to_beat(const Split& best) const {
  return (node_.parent_score() + best.gain) * per_score_ * kMargin;
}

bool ThresholdSearch::measure(const GradientSum* running, int32_t count, GradientSum missing,
                              double target, double* leads) const {
  const auto measure_as = [=, this, bound = bound_]<bool kWide, bool kHasMissing>() {
    return with_simd(simd_, [=](auto) {
      int64_t all_negative = -1;
      for (int32_t i = 0; i < count; ++i) {
        double lead = bound.lead<kWide>(running[i], target);
        if (kHasMissing) lead = greater(lead, bound.lead<kWide>(running[i] + missing, target));
        leads[i] = lead;
        all_negative &= bits_as<int64_t>(lead);
      }
      return all_negative >= 0;
    });
  };
  if (wide_) return measure_as.operator()<true, true>();
  return missing.is_zero() ? measure_as.operator()<false, false>()
                           : measure_as.operator()<false, true>();
}

void ThresholdSearch::search(int32_t index, const BinnedColumn& column, Split& best) const {
  constexpr int32_t kBlock = 256;
  const GradientSum missing = node_.missing(column, 0);
  const bool any_missing = !missing.is_zero();
  std::array<double, kBlock> leads;  // NOLINT(*-member-init): written before it is read
  for (int32_t first = 0; first < column.bins; first += kBlock) {
    const int32_t count = lesser(kBlock, column.bins - first);
    const GradientSum* running = node_.running(column, 0) + first;
    if (!measure(running, count, missing, to_beat(best), leads.data())) continue;
    // The likeliest goes first, so that it raises the bar for the others.
    const auto top = static_cast<int32_t>(std::max_element(leads.begin(), leads.begin() + count) -
                                          leads.begin());
    const double gain_before = best.gain;
    node_.try_code(index, column, first + top + 1, any_missing, best);
    if (best.gain > gain_before) measure(running, count, missing, to_beat(best), leads.data());
    for (int32_t i = 0; i < count; ++i) {
      if (leads[i] >= 0 && i != top)
        node_.try_code(index, column, first + i + 1, any_missing, best);
    }
  }
}

}  // namespace hornbeam::cpu
