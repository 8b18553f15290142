#include "train/refresh.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compute/array_kernel.h"
#include "model/tree_walk.h"
#include "train/rows/slices.h"
#include "train/rows/sorted_rows.h"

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
    for (int64_t index = number * width; index < (number + 1) * width; ++index) {
      kept.leaf_values.push_back(tree.leaf_values[index]);
      kept.base_weights.push_back(tree.base_weights[index]);
    }
  }
  return kept;
}

// The largest power of two by which every rank's terms can be scaled and summed as integers.
double per_unit_for(const Context& context, DerivativeTerms terms, int64_t rows) {
  const double largest = largest_over_group(context, terms, rows);
  if (!std::isfinite(largest)) throw InputError("a gradient or hessian is NaN or infinite");
  const auto row_bits =
      static_cast<int>(std::bit_width(static_cast<uint64_t>(context.group.sum_of(rows))));
  return largest == 0 ? 1 : std::ldexp(1.0, 62 - row_bits - std::ilogb(largest));
}

}  // namespace

std::vector<NodeSums> sum_by_leaf(const Context& context, MarginCache& rows, const Tree& tree,
                                  const GradientPair* gradients) {
  Arrays& arrays = context.arrays();
  Memory& memory = context.memory();
  const int64_t count = rows.fields().rows;
  const Buffer<float> leaves(memory, count);
  rows.leaves_in(tree, leaves.data());

  // Two series for each value in a leaf: its gradients, then its hessians.
  const auto series = [&](int32_t number, int64_t first_row) {
    return DerivativeTerms{gradients + number / 2 * count + first_row, number % 2 == 1};
  };
  std::vector<double> per_unit(2 * tree.leaf_width);
  for (int32_t number = 0; number < std::ssize(per_unit); ++number) {
    per_unit[number] = per_unit_for(context, series(number, 0), count);
  }

  const int64_t nodes = std::ssize(tree.nodes);
  const int64_t slice = lesser(count, rows_per_slice(memory, sizeof(uint64_t) + sizeof(int64_t)));
  const Buffer<uint64_t> entries(memory, slice, Residence::kResident);
  const Buffer<int64_t> terms(memory, slice, Residence::kResident);
  const auto totals = Buffer<int64_t>::zeros(memory, std::ssize(per_unit) * nodes);
  for (int64_t first = 0; first < count; first += slice) {
    const SortedView sorted{entries.data(), lesser(slice, count - first)};
    arrays.run(MakeLeafEntries{leaves.data() + first, entries.data()}, sorted.count);
    sort_entries(arrays, entries.data(), nullptr, sorted.count);
    for (int32_t number = 0; number < std::ssize(per_unit); ++number) {
      arrays.run(GatherFixedDerivatives{sorted.entries, series(number, first), per_unit[number],
                                        terms.data()},
                 sorted.count);
      arrays.running_sum(terms.data(), sorted.count);
      arrays.run(AddTotalOfEachKey{sorted, terms.data(), totals.data() + number * nodes}, nodes);
    }
  }

  std::vector<int64_t> fixed = totals.to_host();
  context.group.sum(fixed);
  std::vector<NodeSums> sums(nodes * tree.leaf_width);
  for (int64_t index = 0; index < std::ssize(sums); ++index) {
    const auto total = [&](int64_t number) {
      return static_cast<double>(fixed[number * nodes + index / tree.leaf_width]) /
             per_unit[number];
    };
    const int64_t target = index % tree.leaf_width;
    sums[index] = {total(2 * target), total(2 * target + 1)};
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
  return without_unreached_nodes(cut);
}

}  // namespace hornbeam
