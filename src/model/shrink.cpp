#include "model/shrink.h"

#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "base/caller.h"
#include "base/orders.h"
#include "base/threads.h"
#include "model/tree_statistics.h"

namespace hornbeam {
namespace {

// Makes leaves of the splits between two leaves for which is_weak(node) holds, from the bottom up.
// Base weights must be the means of the leaves below.
template <class IsWeak>
void prune(Tree& tree, const IsWeak& is_weak) {
  const int64_t width = tree.leaf_width;
  for (const Visit& visit : children_before_parents(tree)) {
    TreeNode& node = tree.nodes[visit.node];
    if (node.is_leaf() || !tree.nodes[node.left].is_leaf() || !tree.nodes[node.right].is_leaf() ||
        !is_weak(node)) {
      continue;
    }
    node = {.cover = node.cover};
    std::copy_n(&tree.base_weights[visit.node * width], width,
                &tree.leaf_values[visit.node * width]);
  }
  tree = numbered_by_level(tree);
}

void skip_one_sided_splits(Tree& tree) {
  const int64_t width = tree.leaf_width;
  const auto is_empty = [&](int32_t at) { return tree.nodes[at].cover == 0; };
  for (const Visit& visit : children_before_parents(tree)) {
    const TreeNode node = tree.nodes[visit.node];
    if (node.is_leaf() || is_empty(node.left) == is_empty(node.right)) continue;
    const int32_t taken = is_empty(node.left) ? node.right : node.left;
    tree.nodes[visit.node] = tree.nodes[taken];
    std::copy_n(&tree.leaf_values[taken * width], width, &tree.leaf_values[visit.node * width]);
  }
}

// The sum over a split's rows of the squared change in their margins, if it were undone.
double change_without(const Tree& tree, const TreeNode& node) {
  const double left = tree.nodes[node.left].cover;
  const double right = tree.nodes[node.right].cover;
  double squares = 0;
  for (int64_t width = tree.leaf_width, output = 0; output < width; ++output) {
    const double gap = double{tree.base_weights[node.left * width + output]} -
                       tree.base_weights[node.right * width + output];
    squares += gap * gap;
  }
  return left + right > 0 ? squares * left * right / (left + right) : 0;
}

std::vector<int32_t> splits_of(const Tree& tree, int32_t output) {
  std::vector<int32_t> key{output, tree.leaf_width};
  for (const TreeNode& node : tree.nodes) {
    key.push_back(node.left);
    if (node.is_leaf()) continue;
    key.insert(key.end(), {node.right, node.column, bits_as<int32_t>(node.threshold),
                           node.missing_left ? 1 : 0, static_cast<int32_t>(node.category_count)});
  }
  key.insert(key.end(), tree.categories.begin(), tree.categories.end());
  return key;
}

}  // namespace

void prune_weak_splits(Model& model, double share, int threads) {
  std::vector<double> gains(model.outputs());
  std::vector<double> splits(model.outputs(), 1);
  for (size_t number = model.round_starts[model.rounds() * 9 / 10]; number < model.trees.size();
       ++number) {
    for (const TreeNode& node : model.trees[number].nodes) {
      gains[model.tree_outputs[number]] += node.gain;
      splits[model.tree_outputs[number]] += node.is_leaf() ? 0 : 1;
    }
  }
  Threads(threads).run_ranges(std::ssize(model.trees), 64, [&](int64_t number, int64_t end, int) {
    for (; number < end; ++number) {
      Tree& tree = model.trees[number];
      const int32_t output = model.tree_outputs[number];
      skip_one_sided_splits(tree);
      derive_statistics(tree);
      prune(tree, [&](const TreeNode& node) {
        return node.gain * splits[output] < share * gains[output];
      });
    }
  });
}

void merge_equal_trees(std::vector<Tree>& trees, std::vector<int32_t>& outputs) {
  std::map<std::vector<int32_t>, size_t> places;
  for (size_t number = 0; number < trees.size(); ++number) {
    Tree tree = std::move(trees[number]);
    const auto [found, is_new] =
        places.try_emplace(splits_of(tree, outputs[number]), places.size());
    Tree& kept = trees[found->second];
    if (is_new) {
      kept = std::move(tree);
      outputs[found->second] = outputs[number];
      continue;
    }
    std::ranges::transform(kept.leaf_values, tree.leaf_values, kept.leaf_values.begin(),
                           std::plus());
    for (size_t node = 0; node < tree.nodes.size(); ++node)
      kept.nodes[node].gain += tree.nodes[node].gain;
  }
  trees.resize(places.size());
  outputs.resize(places.size());
}

void deal_into_rounds(std::vector<Tree> trees, std::span<const int32_t> outputs, int32_t rounds,
                      Model& model) {
  std::vector<std::vector<size_t>> of_outputs(model.outputs());
  for (size_t number = 0; number < trees.size(); ++number)
    of_outputs[outputs[number]].push_back(number);
  int64_t each = 1;
  for (const auto& own : of_outputs)
    each = greater(each, ceil_div<int64_t>(std::ssize(own), rounds));
  model.num_parallel_tree = static_cast<int32_t>(each);
  model.trees.clear();
  model.tree_outputs.clear();
  model.round_starts = {0};
  for (int64_t round = 0; round < rounds; ++round) {
    for (int32_t output = 0; const auto& own : of_outputs) {
      const auto start = [&](int64_t at) {
        return ceil_div<int64_t>(at * std::ssize(own), rounds);
      };
      for (int64_t at = start(round); at < start(round) + each; ++at) {
        model.trees.push_back(at < start(round + 1) ? std::move(trees[own[at]]) : single_leaf({0}));
        model.tree_outputs.push_back(output);
      }
      ++output;
    }
    model.round_starts.push_back(static_cast<int32_t>(model.trees.size()));
  }
}

void drop_unused_derivations(Model& model, std::span<Tree> others) {
  struct Forest {
    std::span<Tree> trees;
  };
  const std::array forests{Forest{model.trees}, Forest{others}};
  std::vector<bool> is_read(model.tree_columns());
  for (const Forest& forest : forests)
    for_each_split(forest, [&](const TreeNode& node) { is_read[node.column] = true; });
  std::vector<int32_t> renumbered = numbers_below<int32_t>(model.schema.columns);
  int32_t next = model.schema.columns;
  for (Derivation& derivation : std::exchange(model.derivations, {})) {
    const auto first = is_read.begin() + std::ssize(renumbered);
    const bool is_used = std::count(first, first + derivation.width(), true) > 0;
    for (int32_t column = 0; column < derivation.width(); ++column)
      renumbered.push_back(is_used ? next++ : -1);
    if (is_used) model.derivations.push_back(std::move(derivation));
  }
  for (const Forest& forest : forests)
    for_each_split(forest, [&](TreeNode& node) { node.column = renumbered[node.column]; });
}

void shrink_to_size(Model& model, int64_t bytes,
                    const std::function<int64_t(const Model&)>& size_of) {
  if (size_of(model) <= bytes) return;
  std::vector<double> changes{HUGE_VAL};
  for (Tree& tree : model.trees) {
    derive_statistics(tree);
    for (const TreeNode& node : tree.nodes) {
      if (!node.is_leaf()) changes.push_back(change_without(tree, node));
    }
  }
  std::ranges::sort(changes);
  const auto pruned_below = [&](double least) {
    poll_interrupt();
    Model smaller = model;
    for (Tree& tree : smaller.trees) {
      prune(tree, [&](const TreeNode& node) { return change_without(tree, node) < least; });
      round_statistics(tree);
    }
    return smaller;
  };
  // A thousandth of the splits is close enough.
  size_t too_few = 0;
  size_t enough = changes.size() - 1;
  if (const int64_t least = size_of(pruned_below(changes[enough])); least > bytes) {
    throw InputError("max_model_size is too small: this model takes ", least - bytes,
                     " bytes more even without any split");
  }
  while (enough - too_few > 1 + changes.size() / 1000) {
    const size_t middle = (too_few + enough) / 2;
    (size_of(pruned_below(changes[middle])) <= bytes ? enough : too_few) = middle;
  }
  model = pruned_below(changes[enough]);
}

}  // namespace hornbeam
