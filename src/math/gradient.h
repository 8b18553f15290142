#pragma once

#include "base/portable.h"

namespace hornbeam {

// One row's first and second derivative of the loss, weight included. A row whose pairs are all
// (0, 0) takes no part in the tree.
struct alignas(8) GradientPair {
  float gradient;
  float hessian;
};

// A sum of gradient pairs in fixed point.
struct alignas(16) GradientSum {
  int64_t gradient;
  int64_t hessian;

  HB_PORTABLE GradientSum operator+(GradientSum other) const {
    return {gradient + other.gradient, hessian + other.hessian};
  }
  HB_PORTABLE GradientSum operator-(GradientSum other) const {
    return {gradient - other.gradient, hessian - other.hessian};
  }
  HB_PORTABLE GradientSum& operator+=(GradientSum other) { return *this = *this + other; }
  HB_PORTABLE bool is_zero() const { return gradient == 0 && hessian == 0; }
};

}  // namespace hornbeam
