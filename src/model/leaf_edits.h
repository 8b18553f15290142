#pragma once

#include "model/model.h"

// Changes to what a model's leaves add to one output.
namespace hornbeam {

// Multiplies the leaves of the rounds from `first_round` on.
void scale_leaves(Model& model, int32_t output, float factor, int32_t first_round = 0);

// Adds to every row's margin, whatever its base margin and however few rounds are used.
void add_to_first_tree(Model& model, int32_t output, float value);

}  // namespace hornbeam
