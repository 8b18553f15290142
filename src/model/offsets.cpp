#include "model/offsets.h"

#include <algorithm>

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

// What the last round adds to each output. Empty if one of its trees has a split.
std::vector<float> constant_last_round(const Model& model) {
  std::vector<float> sums(model.outputs());
  for (size_t number = model.round_starts[model.rounds() - 1]; number < model.trees.size();
       ++number) {
    const Tree& tree = model.trees[number];
    if (!tree.nodes.front().is_leaf()) return {};
    for (int32_t value = 0; value < tree.leaf_width; ++value) {
      sums[model.tree_outputs[number] + value] += tree.leaf_values[value];
    }
  }
  return sums;
}

}  // namespace

// The round has as many trees as any other, since XGBoost counts on that.
void fold_offsets_into_trees(Model& model) {
  if (model.offsets.empty()) return;
  const int32_t width = model.trees.empty() ? 1 : model.trees.back().leaf_width;
  for (int32_t output = 0; output < model.outputs(); output += width) {
    for (int32_t parallel = 0; parallel < model.num_parallel_tree; ++parallel) {
      std::vector<float> values(width);
      for (int32_t value = 0; parallel == 0 && value < width; ++value) {
        values[value] = static_cast<float>(model.offsets[output + value]);
      }
      model.trees.push_back(single_leaf(values));
      model.tree_outputs.push_back(output);
    }
  }
  if (!model.tree_weights.empty()) model.tree_weights.resize(model.trees.size(), 1);
  model.round_starts.push_back(static_cast<int32_t>(model.trees.size()));
  move_best_round(model, model.rounds() - 2, model.rounds() - 1);
  model.offsets.clear();
}

Model with_offsets_as_stored(Model model) {
  model.attributes[kOffsetsAttribute] = doubles_text(model.offsets);
  fold_offsets_into_trees(model);
  return model;
}

void restore_offsets(Model& model) {
  const auto attribute = model.attributes.extract(kOffsetsAttribute);
  if (!attribute || model.rounds() == 0 || !model.tree_weights.empty()) return;
  std::vector<double> offsets = parse_doubles(attribute.mapped(), kOffsetsAttribute);
  const auto rounded = [](double offset) { return static_cast<float>(offset); };
  if (offsets.empty() || !std::ranges::equal(offsets, constant_last_round(model), {}, rounded)) {
    return;
  }
  model.offsets = std::move(offsets);
  model.round_starts.pop_back();
  model.trees.resize(model.round_starts.back());
  model.tree_outputs.resize(model.trees.size());
  move_best_round(model, model.rounds(), model.rounds() - 1);
}

}  // namespace hornbeam
