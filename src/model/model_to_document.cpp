#include <array>

#include "base/caller.h"
#include "base/error.h"
#include "base/number_text.h"
#include "model/model_document.h"
#include "model/model_params.h"
#include "model/offsets.h"
#include "model/tree_bytes.h"
#include "params/declarations.h"

namespace hornbeam {
namespace {

Document::Floats position_biases(const Model& model, const std::string& key) {
  Document::Floats biases;
  if (const auto list = model.objective_params.find(key); list != model.objective_params.end()) {
    for (const auto item : split_words(list->second, "[, ]")) {
      biases.push_back(parse_float(item).value_or(0));
    }
  }
  return biases;
}

// Our own layout does without what only XGBoost's reader needs.
void make_compact(Document& tree) {
  auto& members = std::get<Document::Object>(tree.value);
  members.erase("parents");
  for (auto& [key, member] : members) {
    if (auto* integers = std::get_if<Document::Integers>(&member.value)) integers->narrow();
  }
}

Document narrow_list(std::span<const int32_t> numbers) {
  Document::Integers list{{numbers.begin(), numbers.end()}};
  list.narrow();
  return {std::move(list)};
}

Document::List tree_documents(const Model& model) {
  Document::List trees;
  for (const Tree& tree : model.trees) {
    poll_interrupt();
    trees.push_back(tree_document(tree, static_cast<int32_t>(trees.size()), model.schema));
    if (!model.is_portable()) make_compact(trees.back());
  }
  return trees;
}

Document forest_document(const Model& model, CategoryEncoding encoding, std::string* trees_apart) {
  Document booster;
  booster["name"].value = std::string("gbtree");
  Document& forest = booster["model"];
  forest["cats"] = dictionaries_document(model.schema, encoding);
  forest["gbtree_model_param"]["num_parallel_tree"].value = std::to_string(model.num_parallel_tree);
  forest["gbtree_model_param"]["num_trees"].value = std::to_string(model.trees.size());
  if (trees_apart != nullptr) {
    forest["iteration_indptr"] = narrow_list(model.round_starts);
    forest["tree_info"] = narrow_list(model.tree_outputs);
    *trees_apart = tree_bytes(model.trees);
    return booster;
  }
  forest["iteration_indptr"].value = list_of<int64_t>(model.round_starts);
  forest["tree_info"].value = list_of<int64_t>(model.tree_outputs);
  forest["trees"].value = tree_documents(model);
  return booster;
}

Document linear_document(const Model& model) {
  Document booster;
  booster["name"].value = std::string("gblinear");
  booster["model"]["boosted_rounds"].value = int64_t{model.rounds()};
  booster["model"]["weights"].value = model.linear_weights;
  return booster;
}

// Of the three layouts for tree weights, this is the one that every version of XGBoost reads.
Document dart_document(const Model& model, CategoryEncoding encoding, std::string* trees_apart) {
  Document booster;
  booster["name"].value = std::string("dart");
  booster["gbtree"] = forest_document(model, encoding, trees_apart);
  booster["weight_drop"].value = list_of<float>(model.tree_weights);
  return booster;
}

int oldest_format_for(const Model& model) {
  const auto is_statistic = [](const Derivation& each) {
    return std::holds_alternative<StatisticTable>(each.rule);
  };
  if (!std::ranges::all_of(model.derivations, is_statistic) ||
      std::ranges::any_of(model.inputs.ranked, &RankedColumn::keeps_hours)) {
    return 3;
  }
  return model.inputs.ranked.empty() ? 1 : 2;
}

}  // namespace

Document version_document() { return {list_of<int64_t>(std::array{3, 4, 2})}; }

Document objective_document(const Model& model) {
  // XGBoost requires every parameter of the objective, so those that the model lacks get defaults.
  Params params;
  restore_params(model, params);
  Model complete;
  record_objective(params, complete);

  Document objective;
  objective["name"].value = model.objective;
  const std::string section(objective_traits(model.objective).section);
  for (const auto& [name, text] : complete.objective_params) objective[section][name].value = text;
  // XGBoost 3.4 needs this, and would train on with it. Nothing else reads it.
  if (section == "poisson_regression_param")
    objective[section]["max_delta_step"].value = std::string("0.699999988");
  if (section == "lambdarank_param" && params.lambdarank_unbiased) {
    for (const char* key : kPositionBiasKeys) objective[key].value = position_biases(model, key);
  }
  return objective;
}

Document model_param_document(const Model& model) {
  const std::vector<float> unknown_score(model.outputs(), 0.5F);
  Document param;
  param["base_score"].value =
      scientific_text(model.base_score.empty() ? unknown_score : model.base_score);
  param["boost_from_average"].value = std::string(model.boost_from_average ? "1" : "0");
  param["num_class"].value = std::to_string(model.num_class);
  param["num_feature"].value = std::to_string(model.schema.columns);
  param["num_target"].value = std::to_string(model.num_target);
  return param;
}

Document model_document(const Model& model, CategoryEncoding encoding, std::string* trees_apart) {
  if (!model.offsets.empty())
    return model_document(with_offsets_as_stored(model), encoding, trees_apart);
  Document document;
  document["version"] = version_document();
  Document& learner = document["learner"];
  Document& attributes = learner["attributes"];
  for (const auto& [name, text] : model.attributes) attributes[name].value = text;
  write_input_attributes(model.inputs, attributes);
  learner["feature_names"].value = list_of<std::string>(model.schema.names);
  learner["feature_types"].value = list_of<std::string>(model.schema.types);
  learner["learner_model_param"] = model_param_document(model);
  learner["objective"] = objective_document(model);
  learner["gradient_booster"] = model.is_linear() ? linear_document(model)
                                : model.tree_weights.empty()
                                    ? forest_document(model, encoding, trees_apart)
                                    : dart_document(model, encoding, trees_apart);
  if (model.is_portable()) return document;

  // Every reader of XGBoost's files needs "learner" to be an object, and so fails on this text even
  // if it passes over the keys that it does not know.
  Document own;
  const bool has_ranks = !model.inputs.ranked.empty();
  const int64_t format = oldest_format_for(model);
  own[kOwnFormatKey].value = format;
  own["learner"].value = join_text(
      "This model has ", has_ranks ? "ranked columns" : model.derivations.front().wording().name,
      ". Only Hornbeam reads it.");
  if (format >= 2) own["ranked_columns"].value = ranked_column_documents(model.inputs.ranked);
  own["model"] = std::move(document);
  own["statistics"].value = derivation_documents(model.derivations);
  return own;
}

}  // namespace hornbeam
