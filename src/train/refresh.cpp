#include "train/refresh.h"

#include <algorithm>

#include "model/tree.h"
#include "train/growing/histogram_reducer.h"
#include "train/growing/scale.h"

namespace hornbeam {

std::vector<NodeSums> sum_by_leaf(const Context& context, const Tree& tree, const float* leaves,
                                  const GradientPair* gradients, int64_t rows) {
  std::vector<NodeSums> sums(tree.nodes.size() * tree.leaf_width);
  for (int64_t output = 0; output < tree.leaf_width; ++output) {
    const GradientPair* plane = gradients + output * rows;
    const FixedScale scale = choose_wide_scale(context, plane, rows);
    std::vector<GradientSum> fixed =
        context.arrays().sum_by_leaf({leaves, plane, rows, scale}, std::ssize(tree.nodes));
    context.group.sum(as_integers(fixed));
    for (size_t node = 0; node < fixed.size(); ++node)
      sums[node * tree.leaf_width + output] = scale.to_real(fixed[node]);
  }
  return sums;
}

void refresh(std::vector<NodeSums> sums, const Params& params, float learning_rate, Tree& tree) {
  const int64_t width = tree.leaf_width;
  std::vector<double> scores(tree.nodes.size());
  const Regularisation rules{params.reg_lambda, params.reg_alpha, params.max_delta_step, false};
  for (const Visit& visit : children_before_parents(tree)) {
    TreeNode& node = tree.nodes[visit.node];
    double cover = 0;
    for (int64_t target = 0; target < width; ++target) {
      const int64_t index = visit.node * width + target;
      NodeSums& sum = sums[index];
      if (!node.is_leaf()) {
        const NodeSums left = sums[node.left * width + target];
        const NodeSums right = sums[node.right * width + target];
        sum = {left.gradient + right.gradient, left.hessian + right.hessian};
      }
      scores[visit.node] += rules.score(sum, {});
      cover += sum.hessian;
      tree.base_weights[index] = to_stored(rules.weight(sum, {}));
      if (node.is_leaf() && params.refresh_leaf) {
        tree.leaf_values[index] = tree.base_weights[index] * learning_rate;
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
    for (int64_t index = visit.node * width; index < (visit.node + 1) * width; ++index) {
      cut.leaf_values[index] = cut.base_weights[index] * learning_rate;
    }
  }
  return numbered_by_level(cut);
}

}  // namespace hornbeam
