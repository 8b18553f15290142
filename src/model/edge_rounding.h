#pragma once

#include <bit>
#include <cstdint>
#include <vector>

// LightGBM compares float64 values with float64 thresholds, and our trees compare float32. A
// threshold can be moved to a float32 without changing the way of any float32 value. But ordinary
// rounding could then carry a float64 value across it, so such values are rounded with care.
namespace hornbeam {

// A numeric column that trees split at float64 edges: a value goes left if it is below the edge.
// The trees hold threshold_at(edge). Unlike ranks, these thresholds mean the same to any reader.
struct RoundedColumn {
  int32_t column = 0;
  std::vector<double> edges;  // ascending; never empty

  // Whether each range between the edges holds a float32, as rounding needs.
  bool is_valid() const;

  // The float32 nearest to `value` that is on the same side of each threshold as `value` is of its
  // edge.
  float round(double value) const;

  bool operator==(const RoundedColumn&) const = default;
};

// The least float32 that is not below the edge, or else the largest finite one.
float threshold_at(double edge);

// RoundedColumn::round for many values. Few lie next to an edge, and only those are searched for.
class EdgeRounder {
 public:
  explicit EdgeRounder(RoundedColumn column);

  // `nearest` is the value as ordinary rounding gives it.
  bool may_move(float nearest) const {
    const uint32_t slot = slot_of(nearest);
    return ((near_edge_[slot / 64] >> (slot % 64)) & 1) != 0;
  }

  float round(double value) const { return column_.round(value); }

 private:
  uint32_t slot_of(float value) const {
    return (std::bit_cast<uint32_t>(value) * 0x9E3779B1U) >> shift_;
  }

  RoundedColumn column_;
  int shift_;
  std::vector<uint64_t> near_edge_;  // a bit for the hash of each float32 next to an edge
};

}  // namespace hornbeam
