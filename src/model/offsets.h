#pragma once

#include "model/model.h"

// XGBoost's layout has no place for Model::offsets. A last round of one-leaf trees adds them at the
// same point, so any reader of the file predicts right; an attribute holds their exact values.
namespace hornbeam {

// Replaces the offsets by that round. A model that has offsets has at least one round.
void fold_offsets_into_trees(Model& model);

// The model as its file holds it: with that round, and with the attribute.
Model with_offsets_as_stored(Model model);

// Undoes the above. A model whose rounds another program has changed stays as it is.
void restore_offsets(Model& model);

}  // namespace hornbeam
