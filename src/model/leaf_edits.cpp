#include "model/leaf_edits.h"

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

}  // namespace hornbeam
