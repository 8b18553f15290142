#include "train/model_setup.h"

#include <algorithm>

#include "model/model_params.h"

namespace hornbeam {
namespace {

constexpr float kDefaultBaseScore = 0.5F;

std::vector<float> base_score_for(const Params& params, const Model& model, int32_t outputs) {
  std::vector<float> scores = params.base_score;
  if (scores.empty()) {
    scores = model.base_score;
    if (std::ssize(scores) != outputs) scores = {kDefaultBaseScore};
  }
  if (scores.size() == 1) scores.resize(outputs, float{scores.front()});
  if (std::ssize(scores) != outputs) {
    throw InputError("base_score has ", scores.size(), " values, but the model has ", outputs,
                     " outputs");
  }
  return scores;
}

// Whether the model has no columns yet, or has these under the same names.
bool is_replaceable(const Schema& known, const Schema& data) {
  const bool names_agree = known.names.empty() || data.names.empty() || known.names == data.names;
  return known.columns == 0 || (known.columns == data.columns && names_agree);
}

// A column that had no values so far becomes what the data shows it to be.
void settle_blank_columns(const Schema& data, MatchRules rules, Schema& known) {
  if (known.blank.empty()) return;
  const SchemaMatch match = match_schema(known, data, rules);
  for (int32_t column = 0; column < known.columns; ++column) {
    const int32_t position = match.position_of(column);
    if (!known.is_blank(column) || position < 0 || data.is_blank(position)) continue;
    known.blank[column] = false;
    if (!known.types.empty() && !data.types.empty()) known.types[column] = data.types[position];
    if (!data.categories.empty()) {
      known.categories.resize(known.columns);
      known.categories[column] = data.categories[position];
    }
  }
}

}  // namespace

void apply_params(const Params& params, const Objective& objective, int32_t label_columns,
                  Model& model) {
  const bool has_learnt = model.has_learnt();
  if (has_learnt && params.is_linear() != model.is_linear()) {
    throw InputError("booster is ", params.booster, ", but the model ",
                     model.is_linear() ? "is linear" : "has trees");
  }
  int32_t targets = 1;
  if (params.num_class <= 1) {
    targets = std::max(objective.outputs(has_learnt ? 1 : label_columns), params.num_target);
    if (has_learnt && targets == 1) targets = model.num_target;
  }
  const int32_t outputs = std::max(params.num_class, targets);
  if (has_learnt && outputs != model.outputs()) {
    throw InputError(model.is_linear() ? "the model has " : "the model's trees have ",
                     model.outputs(), " outputs, but objective, ",
                     "num_class and num_target now ask for ", outputs);
  }
  std::vector<float> base_score = base_score_for(params, model, outputs);

  if (params.is_linear()) std::ranges::fill(base_score, float{base_score.front()});
  record_objective(params, model);
  model.num_class = params.num_class;
  model.num_target = targets;
  model.num_parallel_tree = params.num_parallel_tree;
  model.boost_from_average = params.boost_from_average;
  model.base_score = std::move(base_score);
  if (!has_learnt)
    model.linear_weights.assign(
        params.is_linear() ? (model.schema.columns + int64_t{1}) * outputs : 0, 0);
}

void adopt_schema(const Schema& data, MatchRules rules, Model& model) {
  Schema& known = model.schema;
  if (!model.has_learnt() && is_replaceable(known, data)) {
    Schema adopted = data;
    if (adopted.names.empty()) adopted.names = known.names;
    known = std::move(adopted);
    return;
  }
  settle_blank_columns(data, rules, known);
  widen_categories(model, data, rules);
  if (known.names.empty() && known.columns == data.columns) {
    known.names = data.names;
    if (known.types.empty()) known.types = data.types;
  }
}

Params params_for_data(const Params& params, const SchemaMatch& to_data, int32_t data_columns) {
  const auto position = [&](const char* parameter, int64_t column) {
    if (column >= to_data.size()) {
      throw InputError(parameter, " refers to column ", column, ", but the model has only ",
                       to_data.size(), " columns");
    }
    return to_data.position_of(static_cast<int32_t>(column));
  };
  Params moved = params;
  if (!params.monotone_constraints.empty()) moved.monotone_constraints.assign(data_columns, 0);
  for (int64_t column = 0; column < std::ssize(params.monotone_constraints); ++column) {
    const int32_t target = position("monotone_constraints", column);
    if (target >= 0) moved.monotone_constraints[target] = params.monotone_constraints[column];
  }
  for (std::vector<int32_t>& set : moved.interaction_constraints) {
    for (int32_t& column : set) column = position("interaction_constraints", column);
    std::erase(set, -1);
  }
  return moved;
}

}  // namespace hornbeam
