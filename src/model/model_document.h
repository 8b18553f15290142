#pragma once

#include "model/document.h"
#include "model/model.h"

// A model as the document that its file holds.
namespace hornbeam {

// A model that is not portable has a layout of our own, whose version is under this key. Every
// release must read every version up to its own. Version 2 adds ranked columns.
constexpr const char* kOwnFormatKey = "hornbeam_format";
constexpr int32_t kOwnFormat = 2;

// Takes our own layout, and those of XGBoost 1.0 to 3.4.
Model model_from_document(const Document& document);

// In XGBoost's layout, if the model is portable.
Document model_document(const Model& model);

// The parts that a saved configuration shares with a model file.
Document version_document();
Document objective_document(const Model& model);
Document model_param_document(const Model& model);

// The position biases that unbiased LambdaRank learns. `objective_params` may hold them as lists.
constexpr const char* kPositionBiasKeys[] = {"ti+", "tj-"};

}  // namespace hornbeam
