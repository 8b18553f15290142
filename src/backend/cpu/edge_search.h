#pragma once

#include <span>
#include <vector>

#include "backend/cpu/simd.h"

namespace hornbeam::cpu {

// Bins values of a numeric column, many at a time. The edges are kept as a complete binary tree in
// breadth-first order, so that each of the upper levels can sit in vector registers.
class EdgeSearch {
 public:
  static constexpr int kTile = 128;

  EdgeSearch() = default;
  explicit EdgeSearch(std::span<const float> edges);

  // code_of for kTile values.
  void find_codes(Simd simd, const float* values, int32_t* codes) const;

 private:
  int levels_ = 0;
  std::vector<float> tree_;  // node n has children 2n and 2n + 1; NaN where there is no edge
};

}  // namespace hornbeam::cpu
