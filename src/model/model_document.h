#pragma once

#include "model/document.h"
#include "model/model.h"

// A model as the document that its file holds.
namespace hornbeam {

// Takes the layouts of XGBoost 1.0 to 3.4.
Model model_from_document(const Document& document);

Document model_document(const Model& model);

// The parts that a saved configuration shares with a model file.
Document version_document();
Document objective_document(const Model& model);
Document model_param_document(const Model& model);

// The position biases that unbiased LambdaRank learns. `objective_params` may hold them as lists.
constexpr const char* kPositionBiasKeys[] = {"ti+", "tj-"};

}  // namespace hornbeam
