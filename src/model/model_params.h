#pragma once

#include <string>
#include <string_view>

#include "model/model.h"
#include "params/params.h"

// The parameters that a model file holds, and the configuration that goes beside it.
namespace hornbeam {

// Sets the model's `objective` and `objective_params`.
void record_objective(const Params& params, Model& model);

// What loading a model does to the parameters: sets the objective and its parameters, num_class,
// num_target, num_parallel_tree and boost_from_average. The rest stay.
void restore_params(const Model& model, Params& params);

// All parameters as JSON, nested as in XGBoost's `save_config`. The model supplies the numbers of
// columns and trees and, once it has one, the base score.
std::string save_config(const Params& params, const Model& model);

// Reads a configuration of ours or of XGBoost's into `params`, or throws an InputError and leaves
// them unchanged. An estimated base score is not a parameter, and is not read.
void load_config(std::string_view json, Params& params);

}  // namespace hornbeam
