#include "model/offsets.h"

#include <algorithm>
#include <utility>

#include "base/number_text.h"

namespace hornbeam {
namespace {

constexpr const char* kOffsetsAttribute = "hornbeam_offsets";

// Estimators predict up to the best round, which must take the added one with it.
void move_best_round(Model& model, int32_t from, int32_t to) {
  const auto best = model.attributes.find("best_iteration");
  if (best != model.attributes.end() && best->second == std::to_string(from)) {
    best->second = std::to_string(to);
  }
}

// One-leaf trees in the layout of a round, since XGBoost counts on all rounds being alike. The
// first tree of each output has its offset.
std::vector<Tree> offset_trees(const Model& model, int32_t round, std::vector<double> offsets) {
  std::vector<Tree> trees;
  for (int32_t like = model.round_starts[round]; like < model.round_starts[round + 1]; ++like) {
    std::vector<float> values(model.trees[like].leaf_width);
    for (size_t output = model.tree_outputs[like]; float& value : values) {
      value = static_cast<float>(std::exchange(offsets[output++], 0));
    }
    trees.push_back(single_leaf(values));
  }
  return trees;
}

bool ends_with_offsets(const Model& model, const std::vector<double>& offsets) {
  const int32_t last = model.rounds() - 1;
  if (last < 1 || std::ssize(offsets) != model.outputs()) return false;
  const std::span outputs(model.tree_outputs);
  const int32_t before = model.round_starts[last - 1];
  const int32_t first = model.round_starts[last];
  return std::ranges::equal(outputs.subspan(before, first - before), outputs.subspan(first)) &&
         std::ranges::equal(offset_trees(model, last - 1, offsets),
                            std::span(model.trees).subspan(first), {}, &Tree::leaf_values,
                            &Tree::leaf_values);
}

}  // namespace

void fold_offsets_into_trees(Model& model) {
  if (model.offsets.empty()) return;
  const int32_t last = model.rounds() - 1;
  int32_t like = model.round_starts[last];
  for (Tree& tree : offset_trees(model, last, model.offsets)) {
    model.trees.push_back(std::move(tree));
    model.tree_outputs.push_back(model.tree_outputs[like++]);
  }
  if (!model.tree_weights.empty()) model.tree_weights.resize(model.trees.size(), 1);
  model.round_starts.push_back(static_cast<int32_t>(model.trees.size()));
  move_best_round(model, last, last + 1);
  model.offsets.clear();
}

Model with_offsets_as_stored(Model model) {
  model.attributes[kOffsetsAttribute] = doubles_text(model.offsets);
  fold_offsets_into_trees(model);
  return model;
}

void restore_offsets(Model& model) {
  const auto attribute = model.attributes.extract(kOffsetsAttribute);
  if (!attribute || !model.tree_weights.empty()) return;
  std::vector<double> offsets = parse_doubles(attribute.mapped(), kOffsetsAttribute);
  if (!ends_with_offsets(model, offsets)) return;
  model.offsets = std::move(offsets);
  model.round_starts.pop_back();
  model.trees.resize(model.round_starts.back());
  model.tree_outputs.resize(model.trees.size());
  move_best_round(model, model.rounds(), model.rounds() - 1);
}

}  // namespace hornbeam
