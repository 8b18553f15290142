#include "train/dropout.h"

#include <algorithm>
#include <numeric>

#include "base/random.h"

namespace hornbeam {
namespace {

// "forest" counts the dropped trees together as one.
double dropped_count(const Params& params, std::span<const int32_t> dropped) {
  return params.normalize_type == "forest" ? 1 : static_cast<double>(dropped.size());
}

}  // namespace

std::vector<int32_t> choose_dropped_trees(const Params& params, const Model& model) {
  if (model.trees.empty() || (params.rate_drop == 0 && !params.one_drop)) return {};
  const RandomKey round = RandomKey(params.seed, Draw::kDropout).child(model.rounds());
  const RandomKey skipping = round.child(0);
  const RandomKey each_tree = round.child(1);
  const RandomKey single_tree = round.child(2);
  if (skipping.uniform() < params.skip_drop) return {};

  std::vector<double> odds(model.trees.size(), 1);
  if (params.sample_type == "weighted") std::ranges::copy(model.tree_weights, odds.begin());
  const double total = std::accumulate(odds.begin(), odds.end(), 0.0);
  const double mean = total / static_cast<double>(odds.size());

  std::vector<int32_t> dropped;
  for (int32_t tree = 0; tree < std::ssize(odds); ++tree) {
    if (each_tree.child(tree).uniform() * mean < params.rate_drop * odds[tree]) {
      dropped.push_back(tree);
    }
  }
  if (dropped.empty() && params.one_drop) {
    double remaining = single_tree.uniform() * total;
    int32_t tree = 0;
    for (; tree + 1 < std::ssize(odds) && remaining >= odds[tree]; ++tree) remaining -= odds[tree];
    dropped.push_back(tree);
  }
  return dropped;
}

bool has_dropped_trees(const Model& model) {
  return std::ranges::any_of(model.tree_weights, [](float weight) { return weight != 1; });
}

float shrink_of_dropped(const Params& params, std::span<const int32_t> dropped) {
  const double count = dropped_count(params, dropped);
  return static_cast<float>(count / (count + params.learning_rate));
}

void weigh_last_round(const Params& params, std::span<const int32_t> dropped, Model& model) {
  if (dropped.empty()) {
    if (!model.tree_weights.empty()) model.tree_weights.resize(model.trees.size(), 1);
    return;
  }
  const int32_t old_trees = model.round_starts[model.rounds() - 1];
  const double share = 1 / (dropped_count(params, dropped) + params.learning_rate);
  model.tree_weights.resize(old_trees, 1);
  model.tree_weights.resize(model.trees.size(), static_cast<float>(share));
  const float shrink = shrink_of_dropped(params, dropped);
  for (const int32_t tree : dropped) model.tree_weights[tree] *= shrink;
}

}  // namespace hornbeam
