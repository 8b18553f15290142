#pragma once

#include "compute/arrays.h"
#include "math/losses/softmax.h"

// From margins to predictions. Values lie in planes, one for each output, and `out` may be the
// margins themselves. Each function returns how many planes it has filled.
namespace hornbeam {

int32_t apply_link(Arrays& arrays, Link link, ClassPlanes margins, float* out);

// One binary output gives two planes, those of "no" and "yes". Several give one "yes" each.
int32_t to_probabilities(Arrays& arrays, const ObjectiveTraits& traits, ClassPlanes margins,
                         float* out);

// The number of the likeliest class, or 0 or 1 for each binary output.
int32_t to_classes(Arrays& arrays, const ObjectiveTraits& traits, ClassPlanes margins, float* out);

}  // namespace hornbeam
