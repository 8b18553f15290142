#include "tuning/blend.h"

#include "model/edits.h"
#include "model/shrink.h"

namespace hornbeam {

Blend::Blend(const Model& plain) : model_(slice_rounds(plain, 0, 1)), rounds_(plain.rounds()) {}

void Blend::add(Model model, Model first_trees, float weight) {
  if (weight == 0) return;
  adopt_derivations(std::move(model.derivations), {model.trees, first_trees.trees}, model_);
  for (Model* part : {&first_trees, &model}) {
    for (size_t number = 0; Tree& tree : part->trees) {
      for (float& value : tree.leaf_values) value *= weight;
      for (TreeNode& node : tree.nodes) node.gain *= weight;
      const double progress =
          part == &model ? static_cast<double>(number + 1) / static_cast<double>(model.trees.size())
                         : 0;
      entries_.push_back({progress, std::move(tree), part->tree_outputs[number++]});
    }
  }
}

Model Blend::take() {
  std::ranges::stable_sort(entries_, {}, &Entry::progress);
  std::vector<Tree> trees;
  std::vector<int32_t> outputs;
  for (Entry& entry : entries_) {
    trees.push_back(std::move(entry.tree));
    outputs.push_back(entry.output);
  }
  merge_equal_trees(trees, outputs);
  deal_into_rounds(std::move(trees), outputs, rounds_, model_);
  return std::move(model_);
}

}  // namespace hornbeam
