#pragma once

#include "model/model.h"

namespace hornbeam {

// The rounds `first`, `first + step`, ... below `end`, without the attributes that early stopping
// left. Throws an InputError unless 0 <= first < end <= rounds() and step >= 1.
Model slice_rounds(const Model& model, int32_t first, int32_t end, int32_t step = 1);

}  // namespace hornbeam
