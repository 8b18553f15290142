#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "base/error.h"
#include "model/derivation.h"
#include "model/input_rules.h"
#include "model/schema.h"
#include "model/tree.h"

namespace hornbeam {

// See model/interval_record.h. It holds for the model as a whole, so a change of trees removes it.
constexpr const char* kIntervalsAttribute = "hornbeam_intervals";

// Everything that a model file holds. A row's margin is the base margin plus, in float32 and in
// the order of the trees, each tree's leaf value times its weight; and then its offset, if any.
struct Model {
  Schema schema;
  std::string objective = "reg:squarederror";
  std::map<std::string, std::string> objective_params;  // by parameter name, as files spell values
  int32_t num_class = 0;                                // 0 unless multi-class
  int32_t num_target = 1;
  int32_t num_parallel_tree = 1;
  bool boost_from_average = true;
  std::vector<float> base_score;  // one per output, on the response scale; empty until known

  std::vector<Tree> trees;
  std::vector<int32_t> tree_outputs;     // the output that each tree adds to; 0 for vector leaves
  std::vector<float> tree_weights;       // DART's; empty when all are 1
  std::vector<int32_t> round_starts{0};  // each round's first tree, then the number of trees

  // Only in a linear model, which has no trees and whose rounds are empty: a weight for each output
  // of each column, and then the outputs' biases. All its outputs have the same base score.
  std::vector<float> linear_weights;

  std::map<std::string, std::string> attributes;

  std::vector<Derivation> derivations;
  InputRules inputs;

  // For labels far from zero, the bulk of the intercept: a margin for each output. It is added
  // last, since float32 would lose small leaves beside it. A row's base margin replaces it together
  // with base_score, and is then added last as well.
  std::vector<double> offsets;

  // Whether XGBoost's layout can express the model.
  bool is_portable() const { return derivations.empty() && inputs.ranked.empty(); }

  // Whether a float32 matrix holds all that its trees need, to grow more of them.
  bool trains_on_matrices() const {
    return inputs.ranked.empty() && std::ranges::all_of(derivations, &Derivation::is_combination);
  }

  // Whether the trees alone, added in turn to the base margin, give the margins of such a matrix.
  bool is_plain() const { return trains_on_matrices() && inputs.empty() && offsets.empty(); }

  bool is_linear() const { return !linear_weights.empty(); }

  // Whether its columns, outputs and base score are fixed. Old linear models do not count rounds.
  bool has_learnt() const {
    if (!is_linear()) return !trees.empty();
    return rounds() > 0 ||
           std::ranges::any_of(linear_weights, [](float weight) { return weight != 0; });
  }

  int32_t outputs() const { return num_class > 1 ? num_class : num_target; }
  int32_t rounds() const { return static_cast<int32_t>(round_starts.size()) - 1; }

  float tree_weight(int64_t tree) const { return tree_weights.empty() ? 1 : tree_weights[tree]; }

  // How many columns the trees may read: the schema's, and then the derived ones.
  int32_t tree_columns() const {
    int32_t columns = schema.columns;
    for (const Derivation& derivation : derivations) columns += derivation.width();
    return columns;
  }
};

inline void require_trees(const Model& model, const char* what) {
  if (model.is_linear()) throw InputError(what, " needs trees, but this model is linear");
}

// Calls use(node) for each node of the model's trees that is not a leaf.
template <class MaybeConstModel, class Use>
void for_each_split(MaybeConstModel& model, const Use& use) {
  for (auto& tree : model.trees) {
    for (auto& node : tree.nodes) {
      if (!node.is_leaf()) use(node);
    }
  }
}

}  // namespace hornbeam
