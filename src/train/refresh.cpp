#include "train/refresh.h"

#include <algorithm>
#include <cmath>

#include "compute/array_kernel.h"
#include "model/tree_walk.h"

namespace hornbeam {
namespace {

std::vector<Visit> children_before_parents(const Tree& tree) {
  std::vector<Visit> visits = walk_tree(tree);
  std::ranges::reverse(visits);
  return visits;
}

Tree without_unreached_nodes(const Tree& tree) {
  const int64_t width = tree.leaf_width;
  Tree kept{.leaf_width = tree.leaf_width};
  int32_t next_child = 1;
  std::vector<Visit> by_level = walk_tree(tree);
  std::ranges::stable_sort(by_level, {}, &Visit::depth);
  for (const Visit& visit : by_level) {
    const int32_t number = visit.node;
    TreeNode node = tree.nodes[number];
    if (!node.is_leaf()) {
      node.left = next_child++;
      node.right = next_child++;
    }
    if (node.categorical) {
      const std::span<const int32_t> codes = tree.categories_of(node);
      node.first_category = static_cast<uint32_t>(kept.categories.size());
      kept.categories.insert(kept.categories.end(), codes.begin(), codes.end());
    }
    kept.nodes.push_back(node);
    for (int64_t slot = number * width; slot < (number + 1) * width; ++slot) {
      kept.leaf_values.push_back(tree.leaf_values[slot]);
      kept.base_weights.push_back(tree.base_weights[slot]);
    }
  }
  return kept;
}

}  // namespace

std::vector<NodeSums> LeafSums::of(const Context& context, MarginCache& rows, const Tree& tree,
                                   const GradientPair* gradients) {
  const int64_t count = rows.fields().rows;
  if (count > INT32_MAX) {
    throw InputError("updater=refresh takes at most ", INT32_MAX, " rows, not ", count);
  }
  Arrays& arrays = context.arrays();
  leaves_.ensure(context.memory(), count);
  keys_.ensure(context.memory(), count);
  order_.ensure(context.memory(), count);
  values_.ensure(context.memory(), count);
  rows.leaves_in(tree, leaves_.data());
  arrays.run(KeyRowsByLeaf{leaves_.data(), keys_.data(), order_.data()}, count);
  arrays.sort_pairs(keys_.data(), order_.data(), count);

  const int64_t nodes = std::ssize(tree.nodes);
  std::vector<NodeSums> sums(nodes * tree.leaf_width);
  for (int32_t target = 0; target < tree.leaf_width; ++target) {
    for (const bool hessian : {false, true}) {
      const GradientPair* plane = gradients + target * count;
      arrays.run(GatherDerivative{plane, order_.data(), hessian, values_.data()}, count);
      const std::vector<double> totals = sum_values_by_key(context, count, nodes);
      for (int64_t node = 0; node < nodes; ++node) {
        NodeSums& sum = sums[node * tree.leaf_width + target];
        (hessian ? sum.hessian : sum.gradient) = totals[node];
      }
    }
  }
  return sums;
}

std::vector<double> LeafSums::sum_values_by_key(const Context& context, int64_t rows,
                                                int64_t keys) {
  std::vector<double> sums(keys);
  const double largest = largest_over_group(context, values_.data(), rows);
  if (!std::isfinite(largest)) throw InputError("a gradient or hessian is NaN or infinite");
  if (largest == 0) return sums;
  const int shift = exact_sum_shift(largest);

  Arrays& arrays = context.arrays();
  limbs_.ensure(context.memory(), 2 * rows);
  totals_.ensure(context.memory(), 2 * keys);
  arrays.run(
      CutIntoLimbs{values_.data(), std::ldexp(1.0, shift), limbs_.data(), limbs_.data() + rows},
      rows);
  for (int64_t limb = 0; limb < 2; ++limb) {
    int64_t* terms = limbs_.data() + limb * rows;
    arrays.running_sum(terms, rows);
    arrays.run(TotalOfEachKey{keys_.data(), terms, rows, totals_.data() + limb * keys}, keys);
  }
  std::vector<int64_t> totals = totals_.to_host(0, 2 * keys);
  context.group.sum(totals);
  for (int64_t key = 0; key < keys; ++key) {
    sums[key] = std::ldexp(ExactSum{totals[key], totals[keys + key]}.value(), -shift);
  }
  return sums;
}

void refresh(std::vector<NodeSums> sums, const Params& params, float learning_rate, Tree& tree) {
  const int64_t width = tree.leaf_width;
  std::vector<double> scores(tree.nodes.size());
  const Regularisation rules{params.reg_lambda, params.reg_alpha, params.delta_step_limit(), false};
  for (const Visit& visit : children_before_parents(tree)) {
    TreeNode& node = tree.nodes[visit.node];
    double cover = 0;
    for (int64_t target = 0; target < width; ++target) {
      const int64_t slot = visit.node * width + target;
      NodeSums& sum = sums[slot];
      if (!node.is_leaf()) {
        const NodeSums left = sums[node.left * width + target];
        const NodeSums right = sums[node.right * width + target];
        sum = {left.gradient + right.gradient, left.hessian + right.hessian};
      }
      scores[visit.node] += rules.score(sum, {});
      cover += sum.hessian;
      tree.base_weights[slot] = to_stored(rules.weight(sum, {}));
      if (node.is_leaf() && params.refresh_leaf) {
        tree.leaf_values[slot] = tree.base_weights[slot] * learning_rate;
      }
    }
    node.cover = to_stored(cover);
    if (!node.is_leaf()) {
      node.gain = to_stored(scores[node.left] + scores[node.right] - scores[visit.node]);
    }
  }
}

Tree pruned(const Tree& tree, const Params& params, float learning_rate) {
  Tree cut = tree;
  const int64_t width = tree.leaf_width;
  for (const Visit& visit : children_before_parents(tree)) {
    TreeNode& node = cut.nodes[visit.node];
    if (node.is_leaf() || !cut.nodes[node.left].is_leaf() || !cut.nodes[node.right].is_leaf()) {
      continue;
    }
    const bool too_deep = params.max_depth > 0 && visit.depth >= params.max_depth;
    if (!too_deep && node.gain > 0 && node.gain >= params.min_split_loss) continue;
    node = TreeNode{.cover = node.cover};
    for (int64_t slot = visit.node * width; slot < (visit.node + 1) * width; ++slot) {
      cut.leaf_values[slot] = cut.base_weights[slot] * learning_rate;
    }
  }
  return without_unreached_nodes(cut);
}

}  // namespace hornbeam
