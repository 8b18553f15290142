#include "api/scorer.h"

#include <utility>

#include "compute/array_kernel.h"

namespace hornbeam {
namespace {

Prediction rows_from_planes(Arrays& arrays, Buffer<float> planes, int64_t rows, int32_t columns,
                            bool strict_shape) {
  Prediction prediction{std::move(planes), {rows, columns}};
  if (columns == 1 && !strict_shape) prediction.shape.pop_back();
  if (columns > 1 && rows > 1) {
    Buffer<float> transposed(arrays.memory(), rows * columns);
    arrays.run(PlanesToRows<float>{prediction.values.data(), transposed.data(), rows, columns},
               rows);
    prediction.values = std::move(transposed);
  }
  arrays.memory().synchronize();
  return prediction;
}

// A column that no tree reads may be of either kind, as one that was empty in training often is.
Translation to_data(const Model& model, const Schema& data, MatchRules rules) {
  Schema known = model.schema;
  known.blank.assign(known.columns, true);
  for (const Tree& tree : model.trees) {
    for (const TreeNode& node : tree.nodes) {
      if (!node.is_leaf()) known.blank[node.column] = false;
    }
  }
  return translation_of(match_schema(known, data, rules));
}

}  // namespace

Prediction prediction_from(Arrays& arrays, const Objective& objective, Buffer<float> margins,
                           int64_t rows, int32_t outputs, const PredictOptions& options) {
  const int32_t columns = options.kind == Predicted::kValues
                              ? objective.predict(arrays, margins.data(), rows, outputs)
                              : outputs;
  return rows_from_planes(arrays, std::move(margins), rows, columns, options.strict_shape);
}

Scorer::Scorer(Memory& memory, const Model& model, std::shared_ptr<const Objective> objective,
               const Schema& data, MatchRules rules)
    : memory_(memory),
      data_(data),
      rules_(rules),
      objective_(std::move(objective)),
      intercept_(objective_->to_margin(model.base_score)),
      round_starts_(model.round_starts),
      parallel_trees_(model.num_parallel_tree),
      forest_(pack_trees(memory, model, to_data(model, data, rules))) {}

bool Scorer::suits(const Memory& memory, const Schema& data, MatchRules rules) const {
  return &memory == &memory_ && rules.by_name == rules_.by_name &&
         rules.allow_narrower == rules_.allow_narrower && data == data_;
}

Prediction Scorer::predict(Backend& backend, Rows rows, const RowFields& fields,
                           const PredictOptions& options) const {
  const auto rounds = static_cast<int32_t>(round_starts_.size()) - 1;
  const int32_t first = options.first_round;
  const int32_t end = options.end_round == 0 ? rounds : options.end_round;
  if (first < 0 || first > end || end > rounds) {
    throw InputError("iteration_range (", first, ", ", options.end_round,
                     ") is not within the model's ", rounds, " rounds");
  }
  if (options.kind == Predicted::kLeaves) {
    return leaves(backend, rows, fields.rows, first, end, options.strict_shape);
  }
  const auto outputs = static_cast<int32_t>(intercept_.size());
  Buffer<float> margins(memory_, fields.rows * outputs);
  start_margins(backend.arrays(), intercept_, fields, margins.data());
  add_trees(backend, forest_, {round_starts_[first], round_starts_[end]}, rows, margins.data());
  return prediction_from(backend.arrays(), *objective_, std::move(margins), fields.rows, outputs,
                         options);
}

Prediction Scorer::leaves(Backend& backend, Rows rows, int64_t count, int32_t first_round,
                          int32_t end_round, bool strict_shape) const {
  const TreeRange range{round_starts_[first_round], round_starts_[end_round]};
  const int32_t trees = range.end - range.first;
  Buffer<float> planes(memory_, count * trees);
  find_leaves(backend, forest_, range, rows, planes.data());
  Prediction prediction =
      rows_from_planes(backend.arrays(), std::move(planes), count, trees, false);
  if (!strict_shape) return prediction;

  const int32_t rounds = end_round - first_round;
  const int32_t forests = rounds == 0 ? 0 : trees / rounds / parallel_trees_;
  for (int32_t round = first_round; round < end_round; ++round) {
    if (round_starts_[round + 1] - round_starts_[round] != forests * parallel_trees_) {
      throw InputError("pred_leaf with strict_shape needs the same number of trees in each round");
    }
  }
  prediction.shape = {count, rounds, forests, parallel_trees_};
  return prediction;
}

}  // namespace hornbeam
