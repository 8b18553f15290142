#include "model/model_params.h"

#include <algorithm>
#include <utility>

#include "model/model_document.h"
#include "params/settings.h"
#include "params/value_text.h"

namespace hornbeam {
namespace {

// Parameters of objectives other than the one in use, for which XGBoost's layout has no place.
constexpr const char* kOtherSections = "other_objective_param";

// Files and configurations spell out what is unset.
Params with_defaults_spelt(Params params) {
  params.lambdarank_num_pair_per_sample =
      params.lambdarank_num_pair_per_sample.value_or(kUnsetPairCount);
  return params;
}

bool belongs_to(const Declaration& declared, std::string_view section) {
  return declared.section == section ||
         (declared.name == "num_class" && section == "softmax_multiclass_param");
}

Document section_document(const Params& params, std::string_view section) {
  Document document;
  for (const Declaration& declared : declarations()) {
    if (declared.section != section) continue;
    for (const std::string_view name : {declared.name, declared.alias}) {
      if (!name.empty()) document[std::string(name)].value = value_text(declared, params);
    }
  }
  return document;
}

Document other_objectives_document(const Params& params) {
  Document document;
  for (const Declaration& declared : declarations()) {
    const bool is_other =
        declared.section != params.traits().section &&
        std::ranges::count(objectives(), declared.section, &ObjectiveTraits::section) > 0;
    const std::string text = value_text(declared, params);
    if (is_other && text != value_text(declared, Params())) {
      document[std::string(declared.name)].value = text;
    }
  }
  return document;
}

Document linear_booster_document(Params params) {
  params.learning_rate = params.linear_learning_rate;
  params.reg_lambda = params.linear_lambda;
  Document booster;
  booster["name"].value = params.booster;
  Document& general = booster["gblinear_train_param"] =
      section_document(params, "gblinear_train_param");
  general["updater"].value = params.updater.empty() ? "coord_descent" : params.updater;
  booster["updater"]["coordinate_param"] = section_document(params, "coordinate_param");
  Document& steps = booster["updater"]["linear_train_param"] =
      section_document(params, "linear_train_param");
  for (const char* name : {"alpha", "eta", "lambda", "learning_rate", "reg_alpha", "reg_lambda"}) {
    steps[name].value = param_text(params, name);
  }
  return booster;
}

Document booster_document(const Params& params, const Model& model) {
  if (params.is_linear()) return linear_booster_document(params);
  const std::string grower = params.device.is_cuda() ? "grow_gpu_hist" : "grow_quantile_histmaker";
  Document booster;
  booster["name"].value = std::string("gbtree");
  for (const char* section : {"gbtree_train_param", "tree_train_param", "dart_train_param"}) {
    booster[section] = section_document(params, section);
  }
  booster["gbtree_model_param"] = section_document(params, "gbtree_model_param");
  booster["gbtree_model_param"]["num_trees"].value = std::to_string(model.trees.size());
  booster["specified_updater"].value = !params.updater.empty();
  for (const char* key : {"updater", "updater_seq"}) {
    booster["gbtree_train_param"][key].value = params.updater.empty() ? grower : params.updater;
  }
  Document::List updaters(1);
  updaters[0]["name"].value = grower;
  updaters[0]["hist_train_param"] = section_document(params, "hist_train_param");
  booster["updater"].value = std::move(updaters);
  return booster;
}

// The objective and outputs that `params` ask for, with what the model has learnt of them.
Model outline_of(const Params& params, const Model& model) {
  const bool is_fitted = !model.base_score.empty();
  Model outline{.schema = {.columns = model.schema.columns},
                .objective_params = model.objective_params,
                .num_class = is_fitted ? model.num_class : params.num_class,
                .num_target = is_fitted ? model.num_target : params.num_target,
                .boost_from_average = params.boost_from_average,
                .base_score = is_fitted ? model.base_score : params.base_score};
  record_objective(params, outline);
  return outline;
}

using FoundSettings = std::map<std::string, std::string>;

// Gathers the declared parameters of every section, wherever a version of XGBoost has nested it.
void gather(const Document& document, bool is_section, FoundSettings& found) {
  if (const auto* list = std::get_if<Document::List>(&document.value)) {
    for (const Document& item : *list) gather(item, false, found);
  }
  const auto* members = std::get_if<Document::Object>(&document.value);
  if (members == nullptr) return;
  for (const auto& [key, member] : *members) {
    const std::string_view name = is_section ? declared_name(key) : "";
    if (name == key || (!name.empty() && !document.has(name))) {
      found.emplace(name, document.text(key));
    } else if (key != "metrics" && key != "poisson_regression_param") {
      gather(member, key.ends_with("_param"), found);
    }
  }
}

bool specifies_updater(const Document& booster) {
  const Document* flag =
      (booster.has("gbtree") ? booster.object("gbtree") : booster).find("specified_updater");
  const bool* value = flag != nullptr ? std::get_if<bool>(&flag->value) : nullptr;
  return value != nullptr && *value;
}

std::vector<Setting> read_config(const Document& learner) {
  FoundSettings found;
  gather(learner, false, found);
  if (!specifies_updater(learner.object("gradient_booster"))) found.erase("updater");
  if (const auto estimates = found.find("boost_from_average");
      estimates != found.end() && estimates->second != "0") {
    found.erase("base_score");
  }
  std::vector<Setting> settings;
  for (const auto& [name, value] : found) settings.push_back({name, value});
  for (const Document& metric : learner.list("metrics")) {
    const auto* bare_name = std::get_if<std::string>(&metric.value);
    settings.push_back({"eval_metric", bare_name != nullptr ? *bare_name : metric.text("name")});
  }
  return settings;
}

}  // namespace

void record_objective(const Params& params, Model& model) {
  model.objective = params.objective;
  std::erase_if(model.objective_params,
                [](const auto& entry) { return find_declaration(entry.first) != nullptr; });
  const Params spelt = with_defaults_spelt(params);
  for (const Declaration& declared : declarations()) {
    if (belongs_to(declared, params.traits().section)) {
      model.objective_params[std::string(declared.name)] = value_text(declared, spelt);
    }
  }
}

void restore_params(const Model& model, Params& params) {
  std::vector<Setting> settings{{"objective", model.objective}};
  for (const auto& [name, value] : model.objective_params) {
    if (find_declaration(name) != nullptr) settings.push_back({name, value});
  }
  set_params(params, settings);
  if (model.is_linear() != params.is_linear())
    params.booster = model.is_linear() ? "gblinear" : "gbtree";
  params.num_class = model.num_class;
  params.num_target = model.num_target;
  params.num_parallel_tree = model.num_parallel_tree;
  params.boost_from_average = model.boost_from_average;
}

std::string save_config(const Params& params, const Model& model) {
  const Params spelt = with_defaults_spelt(params);
  const Model outline = outline_of(params, model);
  Document::List metrics;
  for (const std::string& name : params.eval_metric) metrics.emplace_back()["name"].value = name;

  Document document;
  document["version"] = version_document();
  Document& learner = document["learner"];
  for (const char* section : {"generic_param", "learner_train_param"}) {
    learner[section] = section_document(spelt, section);
  }
  // XGBoost requires this key. Our random numbers have no state.
  learner["generic_param"]["rng_state"].value = std::string();
  learner["gradient_booster"] = booster_document(spelt, model);
  learner["learner_model_param"] = model_param_document(outline);
  learner["metrics"].value = std::move(metrics);
  learner["objective"] = objective_document(outline);
  learner[kOtherSections] = other_objectives_document(params);
  return print_document(document, ModelFormat::kJson);
}

void load_config(std::string_view json, Params& params) {
  Params loaded;
  loaded.verbosity = params.verbosity;
  try {
    set_params(loaded, read_config(parse_document(json, ModelFormat::kJson).object("learner")));
  } catch (const InputError& error) {
    throw InputError("the configuration cannot be loaded: ", error.what());
  }
  if (!loaded.is_linear()) {
    loaded.linear_learning_rate = Params().linear_learning_rate;
    loaded.linear_lambda = Params().linear_lambda;
  }
  params = std::move(loaded);
}

}  // namespace hornbeam
