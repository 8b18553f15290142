#pragma once

#include <string_view>

#include "model/model.h"

// CatBoost's JSON files. docs/from-catboost.md says what is converted, and how.
namespace hornbeam::catboost {

// By the name of the object's first member.
bool is_json_model(std::string_view text);

// Throws an InputError if the text is damaged, or if no model of ours would predict the same.
Model read_json_model(std::string_view text);

}  // namespace hornbeam::catboost
