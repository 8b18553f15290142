#pragma once

#include "model/model.h"
#include "params/objectives.h"

namespace hornbeam {

// What a model takes and gives.
struct ModelInfo {
  ModelInfo(const Model& model, const ObjectiveTraits& traits);

  Schema schema;
  std::optional<float> missing;         // the value that it reads as missing, besides NaN
  std::vector<int32_t> ranked_columns;  // whose values it needs in float64

  ObjectiveTraits objective;
  int32_t outputs;
  int32_t classes;  // 0 unless it has one label, which is a class
  std::vector<float> base_score;
  std::vector<float> linear_weights;            // as in Model; empty if it has trees
  std::optional<std::string> why_not_portable;  // if only Hornbeam can read it
};

// A classifier's labels are a JSON record in this attribute: {"version": 1, "dtype": NumPy's name
// for their type, "labels": [...]}. A model without it has the labels 0, 1 and so on.
constexpr const char* kClassesAttribute = "hornbeam_classes";

// The attribute's value, as Python writes it. Absent if each label is its own number.
std::optional<std::string> class_labels_record(const Categories& labels);

// In the order of the classes' numbers. Empty unless the model is a classifier or has labels.
std::vector<std::string> class_label_texts(const Model& model);

}  // namespace hornbeam
