#pragma once

#include <span>
#include <vector>

#include "model/model.h"
#include "params/params.h"

// DART: Rashmi and Gilad-Bachrach, "Dropouts meet Multiple Additive Regression Trees", 2015.
namespace hornbeam {

// The trees that the model's next round leaves out, ascending.
std::vector<int32_t> choose_dropped_trees(const Params& params, const Model& model);

// Whether some earlier round left out trees.
bool has_dropped_trees(const Model& model);

// What the weights of the trees left out are multiplied by after their round.
float shrink_of_dropped(const Params& params, std::span<const int32_t> dropped);

// Weights the trees of the model's last round, and shrinks the trees that it left out.
void weigh_last_round(const Params& params, std::span<const int32_t> dropped, Model& model);

}  // namespace hornbeam
