#include "compute/context.h"

#include <array>
#include <cmath>

namespace hornbeam {

double largest_over_group(const Context& context, const double* values, int64_t count) {
  // Magnitudes order as their bits do, with NaN above infinity.
  const double mine = std::fabs(context.arrays().largest_magnitude(values, count));
  return bits_as<double>(context.group.max_of(bits_as<int64_t>(mine)));
}

int exact_sum_shift(double largest) {
  return lesser(ExactSum::kLimbBits - 1 - std::ilogb(largest), 1023);
}

double sum_over_group(const Context& context, const double* values, int64_t count) {
  const double largest = largest_over_group(context, values, count);
  if (largest == 0 || !std::isfinite(largest)) return largest;
  const int shift = exact_sum_shift(largest);
  const ExactSum mine = context.arrays().sum_scaled(values, count, std::ldexp(1.0, shift));
  std::array<int64_t, 2> limbs{mine.high, mine.low};
  context.group.sum(limbs);
  return std::ldexp(ExactSum{limbs[0], limbs[1]}.value(), -shift);
}

}  // namespace hornbeam
