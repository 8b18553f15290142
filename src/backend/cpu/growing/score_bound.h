#pragma once

#include "backend/cpu/simd.h"
#include "math/gradient.h"

namespace hornbeam::cpu {

// G_left^2 / (H_left + lambda) + G_right^2 / (H_right + lambda), which no score of a split exceeds,
// for many splits of one node at once and in fixed-point units. Each of the `sides` is tried as the
// left one, with and without `missing`.
struct ScoreBound {
  GradientSum total;
  double lambda;
  double lightest;  // the smallest hessian that a child may have
  bool wide;

  bool any_reaches(Simd simd, const GradientSum* sides, int32_t count, GradientSum missing,
                   double target) const;

  // Writes each side's higher bound, which is at most 0 if a child is too light. Returns the
  // highest.
  double measure(Simd simd, const GradientSum* sides, int32_t count, GradientSum missing,
                 double* bounds) const;
};

}  // namespace hornbeam::cpu
