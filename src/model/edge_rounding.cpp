#include "model/edge_rounding.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <utility>

namespace hornbeam {
namespace {

float nearest_finite(double value) {
  return static_cast<float>(std::clamp<double>(value, -FLT_MAX, FLT_MAX));
}

float float_below(float value) { return std::nextafter(value, -HUGE_VALF); }

}  // namespace

float threshold_at(double edge) {
  const float nearest = nearest_finite(edge);
  return nearest < edge ? std::nextafter(nearest, FLT_MAX) : nearest;
}

bool RoundedColumn::is_valid() const {
  float previous = -FLT_MAX;
  for (const double edge : edges) {
    const float threshold = threshold_at(edge);
    if (threshold <= previous) return false;
    previous = threshold;
  }
  return !edges.empty();
}

float RoundedColumn::round(double value) const {
  float rounded = nearest_finite(value);
  const auto above = std::ranges::upper_bound(edges, value);
  if (above != edges.begin()) rounded = std::max(rounded, threshold_at(above[-1]));
  if (above != edges.end()) rounded = std::min(rounded, float_below(threshold_at(*above)));
  return rounded;
}

// With 128 slots or more for each edge, about one value in a hundred is searched for in vain.
EdgeRounder::EdgeRounder(RoundedColumn column)
    : column_(std::move(column)),
      shift_(32 - std::min(static_cast<int>(std::bit_width(column_.edges.size())) + 7, 24)),
      near_edge_((size_t{1} << (32 - shift_)) / 64) {
  const auto mark = [&](float value) {
    const uint32_t slot = slot_of(value);
    near_edge_[slot / 64] |= uint64_t{1} << (slot % 64);
  };
  for (const double edge : column_.edges) {
    for (const float value : {threshold_at(edge), float_below(threshold_at(edge))}) {
      mark(value);
      if (value == 0) mark(-value);
      if (value == FLT_MAX) mark(HUGE_VALF);
    }
  }
}

}  // namespace hornbeam
