#pragma once

#include "math/elementary.h"

namespace hornbeam {

// The absolute error is below 5e-16, and shrinks with erfc(|x|). The polynomial interpolates
// exp(x^2) erfc(x) at the Chebyshev nodes of t = (x - 3) / (x + 3) for x from 0 to 6, past which
// erf rounds to 1.
HB_PORTABLE double portable_erf(double x) {
  const double distance = lesser(portable_abs(x), 6.0);
  const double scaled_tail = polynomial(
      (distance - 3) / (distance + 3), 0.17900115118139, -0.3262335600430373, 0.245603801712306,
      -0.15011593650078778, 0.07166583719995719, -0.024392499315876497, 0.004269136275613737,
      0.0007077463001023247, -0.000597061270957075, 4.5257896718230964e-05, 6.405472975263092e-05,
      -1.2880345629263893e-05, -8.00034899502031e-06, 2.15999199926125e-06, 1.3783131014997014e-06,
      -1.799481441849587e-07, -2.3322413971649347e-07, -4.346731565085112e-08);
  const double magnitude = 1 - portable_exp(-distance * distance) * scaled_tail;
  return x < 0 ? -magnitude : magnitude;
}

// For positive x within the range of a float. Stirling's series, which at x + 7 errs by less than
// 1e-13, and then seven steps back down.
HB_PORTABLE double portable_log_gamma(double x) {
  constexpr double kLogRootTwoPi = 0.9189385332046728;
  const double steps = x * (x + 1) * (x + 2) * (x + 3) * (x + 4) * (x + 5) * (x + 6);
  const double shifted = x + 7;
  const double inverse = 1 / shifted;
  const double series = inverse * polynomial(inverse * inverse, 1. / 12, -1. / 360, 1. / 1260,
                                             -1. / 1680, 1. / 1188, -691. / 360360);
  return (shifted - 0.5) * portable_log(shifted) - shifted + kLogRootTwoPi + series -
         portable_log(steps);
}

}  // namespace hornbeam
