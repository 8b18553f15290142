#pragma once

#include "model/model.h"
#include "model/schema_match.h"
#include "train/objective.h"

// How the parameters and the training data settle everything in a model but its trees.
namespace hornbeam {

// Records the objective, the number of outputs and a base score: the parameter's, else the one the
// model has, else 0.5. Throws an InputError, changing nothing, if they do not suit its trees.
void apply_params(const Params& params, const Objective& objective, int32_t label_columns,
                  Model& model);

// Makes the model's schema cover the data that it is about to be trained on.
void adopt_schema(const Schema& data, MatchRules rules, Model& model);

// The parameters with the constraints, which name the model's columns, in the data's terms.
Params params_for_data(const Params& params, const SchemaMatch& to_data, int32_t data_columns);

}  // namespace hornbeam
