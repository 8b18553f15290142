#include <algorithm>
#include <array>
#include <cmath>

#include "base/number_text.h"
#include "base/threads.h"
#include "model/model_document.h"
#include "model/model_params.h"
#include "model/offsets.h"
#include "model/tree_bytes.h"
#include "model/tree_columns.h"
#include "params/declarations.h"
#include "params/settings.h"

namespace hornbeam {
namespace {

constexpr int32_t kMostColumns = 1 << 28;

using Version = std::array<int64_t, 3>;

Version read_version(const Document& document) {
  const auto numbers = document.integers("version");
  if (numbers.size() != 3) throw InputError("'version' must have three numbers");
  return {numbers[0], numbers[1], numbers[2]};
}

void append_settings(const Document& section, std::vector<Setting>& settings) {
  const auto* members = std::get_if<Document::Object>(&section.value);
  if (members == nullptr) return;
  for (const auto& [name, member] : *members) {
    if (find_declaration(name) != nullptr) settings.push_back({name, section.text(name)});
  }
}

// Sections are read whatever their names, which have changed between versions.
Params read_params(const Document& learner, const Document& forest) {
  std::vector<Setting> settings{{"verbosity", "0"},
                                {"objective", learner.object("objective").text("name")}};
  for (const auto& [name, section] : learner.members("objective"))
    append_settings(section, settings);
  append_settings(learner.object("learner_model_param"), settings);
  if (const Document* sizes = forest.find("gbtree_model_param")) append_settings(*sizes, settings);
  Params params;
  set_params(params, settings);
  return params;
}

void read_outputs(const Params& params, Model& model) {
  model.num_class = params.num_class;
  model.num_target = params.num_target;
  model.num_parallel_tree = params.num_parallel_tree;
  model.boost_from_average = params.boost_from_average;
  if (model.num_class > 1 && model.num_target > 1) {
    throw InputError("it has both several classes and several targets");
  }
  model.base_score = params.base_score;
  if (model.base_score.size() == 1) model.base_score.assign(model.outputs(), params.base_score[0]);
  if (std::ssize(model.base_score) != model.outputs()) {
    throw InputError("'base_score' has ", model.base_score.size(), " values for ", model.outputs(),
                     " outputs");
  }
}

// Until 1.3.1, the base score of binary:logitraw was a probability. Now it is a margin.
void upgrade_base_score(Version version, Model& model) {
  if (version >= Version{1, 3, 1} || !objective_traits(model.objective).predicts_log_odds()) return;
  for (float& score : model.base_score) {
    if (score <= 0 || score >= 1) throw InputError("'base_score' must be between 0 and 1");
    score = static_cast<float>(std::log(score / (1.0 - score)));
  }
}

std::vector<std::string> read_per_column(const Document& learner, std::string_view key,
                                         int32_t columns) {
  if (!learner.has(key)) return {};
  std::vector<std::string> texts = learner.texts(key);
  if (!texts.empty() && std::ssize(texts) != columns) {
    throw InputError("'", key, "' has ", texts.size(), " entries for ", columns, " columns");
  }
  return texts;
}

void check_derived_are_numeric(const Tree& tree, const TreeColumns& columns) {
  for (const TreeNode& node : tree.nodes) {
    const Derivation* derivation =
        node.categorical ? columns.origin_of(node.column).derivation : nullptr;
    if (derivation == nullptr) continue;
    throw InputError("it splits on categories of column ", node.column, ", which is ",
                     derivation->wording().name_of_one);
  }
}

using TreesApart = std::optional<std::string_view>;

Tree read_listed_tree(const Document& listed, int32_t index, int32_t columns) {
  const Document parsed =
      listed.deferred.empty() ? Document() : parse_document(listed.deferred, ModelFormat::kUbjson);
  const Document& document = listed.deferred.empty() ? listed : parsed;
  document.integer("id", index, index);
  return read_tree(document, columns);
}

void read_trees(const Document& forest, TreesApart apart, int threads, Model& model) {
  const auto outputs = forest.integers("tree_info");
  const size_t declared = forest.object("gbtree_model_param").integer("num_trees", 0);
  const int32_t columns = model.tree_columns();
  const Document::List* listed = apart ? nullptr : &forest.list("trees");
  model.trees =
      apart ? trees_from_bytes(*apart, declared, columns) : std::vector<Tree>(listed->size());
  std::vector<Tree>& trees = model.trees;
  if (trees.size() != declared || outputs.size() != declared) {
    throw InputError("'num_trees' is ", declared, ", but there are ", trees.size(), " trees and ",
                     outputs.size(), " entries in 'tree_info'");
  }
  const TreeColumns origins(model);
  const auto read = [&](int32_t index) {
    if (listed != nullptr) trees[index] = read_listed_tree((*listed)[index], index, columns);
    const Tree& tree = trees[index];
    if (!model.derivations.empty()) check_derived_are_numeric(tree, origins);
    if (tree.leaf_width > 1 && tree.leaf_width != model.outputs()) {
      throw InputError("its leaves have ", tree.leaf_width, " values for ", model.outputs(),
                       " outputs");
    }
    if (outputs[index] < 0 || outputs[index] > model.outputs() - tree.leaf_width) {
      throw InputError("it adds to output ", outputs[index], " of ", model.outputs());
    }
  };
  // The first fault is the one reported, whichever thread meets one first.
  constexpr int64_t kGrain = 16;
  std::vector<std::string> faults(ceil_div(std::ssize(trees), kGrain));
  Threads(threads).run_ranges(std::ssize(trees), kGrain, [&](int64_t index, int64_t end, int) {
    try {
      for (; index < end; ++index) read(static_cast<int32_t>(index));
    } catch (const InputError& error) {
      faults[index / kGrain] = join_text("tree ", index, ": ", error.what());
    }
  });
  for (const std::string& fault : faults) {
    if (!fault.empty()) throw InputError(fault);
  }
  model.tree_outputs.assign(outputs.begin(), outputs.end());
}

// Files before 2.0 do not list the rounds, which then all have the same number of trees.
void read_rounds(const Document& forest, Model& model) {
  const int64_t trees = std::ssize(model.trees);
  if (!forest.has("iteration_indptr")) {
    const int64_t per_round = int64_t{model.num_parallel_tree} * model.outputs();
    while (model.round_starts.back() < trees) {
      model.round_starts.push_back(
          static_cast<int32_t>(std::min(trees, model.round_starts.back() + per_round)));
    }
    return;
  }
  const auto starts = forest.integers("iteration_indptr");
  if (starts.empty() || starts.front() != 0 || starts.back() != trees ||
      !std::ranges::is_sorted(starts)) {
    throw InputError("'iteration_indptr' must ascend from 0 to the number of trees");
  }
  model.round_starts.assign(starts.begin(), starts.end());
}

// The weights lie in the forest from 3.4, and in the booster before.
void read_tree_weights(const Document& booster, const Document& forest, Model& model) {
  const Document& holder = forest.has("weight_drop") ? forest : booster;
  if (!holder.has("weight_drop")) return;
  model.tree_weights = holder.floats("weight_drop");
  if (!model.tree_weights.empty() && model.tree_weights.size() != model.trees.size()) {
    throw InputError("'weight_drop' has ", model.tree_weights.size(), " values for ",
                     model.trees.size(), " trees");
  }
}

void read_linear(const Document& linear, Model& model) {
  constexpr int32_t kMostRounds = 1 << 24;
  model.linear_weights = linear.floats("weights");
  const int64_t needed = (model.schema.columns + int64_t{1}) * model.outputs();
  if (std::ssize(model.linear_weights) != needed) {
    throw InputError("'weights' has ", model.linear_weights.size(), " values, and not ", needed);
  }
  if (!std::ranges::all_of(model.linear_weights,
                           [](float weight) { return std::isfinite(weight); })) {
    throw InputError("a weight is NaN or infinite");
  }
  std::ranges::fill(model.base_score, float{model.base_score.front()});  // as XGBoost reads it
  if (linear.has("boosted_rounds"))
    model.round_starts.resize(1 + linear.integer("boosted_rounds", 0, kMostRounds));
}

const Document& forest_of(const Document& booster) {
  const std::string& name = booster.text("name");
  if (name != "gbtree" && name != "dart" && name != "gblinear") {
    throw InputError("its booster is '", name, "', and not gbtree, dart or gblinear");
  }
  return (booster.has("gbtree") ? booster.object("gbtree") : booster).object("model");
}

Model model_from_parts(const Document& document, const Document::List& statistics, TreesApart apart,
                       int threads) {
  const Document& learner = document.object("learner");
  const Document& booster = learner.object("gradient_booster");
  const Document& forest = forest_of(booster);
  const Version version = read_version(document);

  Model model;
  const Params params = read_params(learner, forest);
  record_objective(params, model);
  read_outputs(params, model);
  upgrade_base_score(version, model);
  const Document& objective = learner.object("objective");
  for (const char* key : kPositionBiasKeys) {
    if (objective.has(key)) model.objective_params[key] = scientific_text(objective.floats(key));
  }
  for (const auto& [name, value] : learner.members("attributes")) {
    model.attributes[name] = learner.object("attributes").text(name);
  }

  Schema& schema = model.schema;
  schema.columns = learner.object("learner_model_param").integer("num_feature", 0, kMostColumns);
  schema.names = read_per_column(learner, "feature_names", schema.columns);
  schema.types = read_per_column(learner, "feature_types", schema.columns);
  if (forest.has("cats"))
    read_dictionaries(forest.object("cats"), version >= Version{3, 4, 0}, schema);

  model.derivations = read_derivations(statistics, schema);
  if (booster.text("name") == "gblinear") {
    read_linear(forest, model);
  } else {
    read_trees(forest, apart, threads, model);
    read_rounds(forest, model);
    read_tree_weights(booster, forest, model);
  }
  take_input_attributes(model);
  if (!model.is_linear()) restore_offsets(model);
  return model;
}

}  // namespace

Model model_from_document(const Document& document, int threads, TreesApart trees_apart) {
  if (!document.has(kOwnFormatKey)) return model_from_parts(document, {}, trees_apart, threads);
  const int32_t format = document.integer(kOwnFormatKey, 1);
  if (format > kOwnFormat) {
    throw InputError("it is in format ", format, ", from a later release of Hornbeam; this one ",
                     "reads formats up to ", kOwnFormat);
  }
  Model model =
      model_from_parts(document.object("model"), document.list("statistics"), trees_apart, threads);
  require_trees(model, "Hornbeam's own layout");
  if (format >= 2) {
    model.inputs.ranked = read_ranked_columns(document.list("ranked_columns"), model.schema);
  }
  return model;
}

}  // namespace hornbeam
