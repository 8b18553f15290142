#include "model/model_info.h"

#include <nlohmann/json.hpp>

#include "model/feature_map.h"

namespace hornbeam {

ModelInfo::ModelInfo(const Model& model, const ObjectiveTraits& traits)
    : schema(model.schema),
      missing(model.inputs.missing),
      objective(traits),
      outputs(model.outputs()),
      classes(traits.classes(outputs)),
      base_score(model.base_score) {
  for (const RankedColumn& ranked : model.inputs.ranked) ranked_columns.push_back(ranked.column);
  if (!model.derivations.empty()) {
    why_not_portable = std::string("it has ") + model.derivations.front().wording().name;
  } else if (!model.is_portable()) {
    why_not_portable = "it tells apart values of column '" + shown_name(schema, ranked_columns[0]) +
                       "' that float32 merges";
  }
}

std::optional<std::string> class_labels_record(const Categories& labels) {
  const nlohmann::json list =
      std::visit([](const auto& values) { return nlohmann::json(values); }, labels.values);
  std::string items;
  bool are_numbers = true;
  for (size_t number = 0; number < list.size(); ++number) {
    items += (number > 0 ? ", " : "") + list[number].dump(-1, ' ', true);
    are_numbers = are_numbers && list[number] == number;
  }
  if (are_numbers) return std::nullopt;
  return join_text(R"({"version": 1, "dtype": ")", list[0].is_string() ? "str" : "int64",
                   R"(", "labels": [)", items, "]}");
}

std::vector<std::string> class_label_texts(const Model& model) try {
  std::vector<std::string> texts;
  const auto found = model.attributes.find(kClassesAttribute);
  if (found == model.attributes.end()) {
    texts.resize(objective_traits(model.objective).classes(model.outputs()));
    for (size_t number = 0; number < texts.size(); ++number) texts[number] = std::to_string(number);
    return texts;
  }
  const nlohmann::json record = nlohmann::json::parse(found->second);
  if (record.at("version") != 1) throw InputError("the model's class labels need a later release");
  for (const nlohmann::json& label : record.at("labels")) {
    const bool is_number = label.is_number() || label.is_boolean();
    texts.push_back(is_number ? label.dump() : label.get<std::string>());
  }
  const int32_t classes = greater(model.num_class, 2);
  if (std::ssize(texts) == classes) return texts;
  throw InputError("the model names ", texts.size(), " classes, but scores ", classes);
} catch (const nlohmann::json::exception& error) {
  throw InputError("the model's attribute ", kClassesAttribute, " is unreadable: ", error.what());
}

}  // namespace hornbeam
