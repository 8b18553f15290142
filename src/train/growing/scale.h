#pragma once

#include <vector>

#include "compute/context.h"
#include "compute/growth.h"
#include "train/growing/row_sampler.h"

namespace hornbeam {

struct TreeScale {
  std::vector<FixedScale> planes;
  bool wide;
};

// Chooses the fixed-point scales from the ranges of every rank's gradients. Collective. Throws an
// InputError naming the first row whose gradient or hessian is not finite.
TreeScale choose_scale(const Context& context, const SplitRules& rules, const RowShare& share,
                       const GradientPair* gradients, std::vector<GradientRange> ranges);

// Collective. The finest scale at which one plane of all ranks' rows can be summed.
FixedScale choose_wide_scale(const Context& context, const GradientPair* plane, int64_t rows);

}  // namespace hornbeam
