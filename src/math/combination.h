#pragma once

#include "math/routing.h"

namespace hornbeam {

constexpr int kMostSources = 3;

// The rule of a derived column that is a weighted sum of its two or three numeric sources, or the
// first of two divided by the second. It is missing if any source is, and so is 0 / 0.
struct Combination {
  static constexpr const char* kName = "sums or ratios of columns";
  static constexpr const char* kNameOfOne = "a sum or ratio of columns";

  int32_t terms = 0;  // 0 for a ratio
  float weights[kMostSources] = {};

  HB_PORTABLE bool is_ratio() const { return terms == 0; }

  // value_of(i) gives the value of source i.
  template <class ValueOf>
  HB_PORTABLE float of(ValueOf value_of) const {
    const float first = as_feature(value_of(0));
    const float second = as_feature(value_of(1));
    if (is_ratio()) return as_feature(first / second);
    const float two = weights[0] * first + weights[1] * second;
    return as_feature(terms == 2 ? two : two + weights[2] * as_feature(value_of(2)));
  }

  bool operator==(const Combination&) const = default;
};

}  // namespace hornbeam
