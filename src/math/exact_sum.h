#pragma once

#include "base/portable.h"

namespace hornbeam {

// A sum of doubles that does not depend on their order: each term is scaled below 2^56 and cut
// into two integers, which leaves room for 2^35 terms.
struct ExactSum {
  static constexpr int kLimbBits = 28;

  int64_t high = 0;
  int64_t low = 0;

  // `scaled` lies strictly between -2^kLimbBits and 2^kLimbBits.
  HB_PORTABLE void add(double scaled) {
    const auto whole = static_cast<int32_t>(scaled);
    high += whole;
    low += static_cast<int32_t>((scaled - whole) * (1 << kLimbBits));
  }

  HB_PORTABLE double value() const {
    return static_cast<double>(high) + static_cast<double>(low) / (1 << kLimbBits);
  }
};

}  // namespace hornbeam
