#pragma once

#include "model/model.h"

// Changes to a trained model's trees.
namespace hornbeam {

// Multiplies one output of the leaves of the rounds from `first_round` on.
void scale_leaves(Model& model, int32_t output, float factor, int32_t first_round = 0);

// Adds to every row's margin, whatever its base margin and however few rounds are used.
void add_to_first_tree(Model& model, int32_t output, float value);

// Gives the model those of the derivations that it lacks, and points trees that read them at its
// own.
void adopt_derivations(std::vector<Derivation> derivations,
                       std::initializer_list<std::span<Tree>> forests, Model& model);

// The rounds `first`, `first + step`, ... below `end`, without what early stopping left or
// the calibration of intervals. Throws an InputError unless 0 <= first < end <= rounds() and step
// >= 1.
Model slice_rounds(const Model& model, int32_t first, int32_t end, int32_t step = 1);

}  // namespace hornbeam
