#include "model/edits.h"

#include "base/error.h"
#include "base/orders.h"

namespace hornbeam {
namespace {

// Returns whether the tree adds to the output.
template <class Edit>
bool edit_leaves(Model& model, size_t number, int32_t output, const Edit& edit) {
  Tree& tree = model.trees[number];
  const int32_t place = output - model.tree_outputs[number];
  if (place < 0 || place >= tree.leaf_width) return false;
  for (size_t node = 0; node < tree.nodes.size(); ++node) {
    if (!tree.nodes[node].is_leaf()) continue;
    edit(tree.leaf_values[node * tree.leaf_width + place]);
    edit(tree.base_weights[node * tree.leaf_width + place]);
  }
  return true;
}

}  // namespace

void scale_leaves(Model& model, int32_t output, float factor, int32_t first_round) {
  for (size_t number = model.round_starts[first_round]; number < model.trees.size(); ++number) {
    edit_leaves(model, number, output, [factor](float& leaf) { leaf *= factor; });
  }
}

void add_to_first_tree(Model& model, int32_t output, float value) {
  for (size_t number = 0; number < model.trees.size(); ++number) {
    if (edit_leaves(model, number, output, [value](float& leaf) { leaf += value; })) return;
  }
}

void adopt_derivations(std::vector<Derivation> derivations,
                       std::initializer_list<std::span<Tree>> forests, Model& model) {
  std::vector<int32_t> columns = numbers_below<int32_t>(model.schema.columns);
  for (Derivation& derivation : derivations) {
    int32_t first = model.schema.columns;
    auto known = model.derivations.begin();
    for (; known != model.derivations.end() && *known != derivation; ++known)
      first += known->width();
    for (int32_t column = 0; column < derivation.width(); ++column)
      columns.push_back(first + column);
    if (known == model.derivations.end()) model.derivations.push_back(std::move(derivation));
  }
  for (const std::span<Tree> trees : forests) {
    for (Tree& tree : trees) {
      for (TreeNode& node : tree.nodes) {
        if (!node.is_leaf()) node.column = columns[node.column];
      }
    }
  }
}

Model slice_rounds(const Model& model, int32_t first, int32_t end, int32_t step) {
  require_trees(model, "taking some of the rounds");
  if (first < 0 || first >= end || end > model.rounds() || step < 1) {
    throw InputError("cannot take rounds ", first, " to ", end, " in steps of ", step,
                     " from a model of ", model.rounds(), " rounds");
  }
  Model slice{.schema = model.schema,
              .objective = model.objective,
              .objective_params = model.objective_params,
              .num_class = model.num_class,
              .num_target = model.num_target,
              .num_parallel_tree = model.num_parallel_tree,
              .boost_from_average = model.boost_from_average,
              .base_score = model.base_score,
              .attributes = model.attributes,
              .derivations = model.derivations,
              .inputs = model.inputs,
              .offsets = model.offsets};
  slice.attributes.erase("best_iteration");
  slice.attributes.erase("best_score");
  slice.attributes.erase(kIntervalsAttribute);
  for (int64_t round = first; round < end; round += step) {
    for (int32_t tree = model.round_starts[round]; tree < model.round_starts[round + 1]; ++tree) {
      slice.trees.push_back(model.trees[tree]);
      slice.tree_outputs.push_back(model.tree_outputs[tree]);
      if (!model.tree_weights.empty()) slice.tree_weights.push_back(model.tree_weights[tree]);
    }
    slice.round_starts.push_back(static_cast<int32_t>(slice.trees.size()));
  }
  return slice;
}

}  // namespace hornbeam
