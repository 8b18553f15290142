#include "model/tree.h"

#include <algorithm>

#include "base/error.h"

namespace hornbeam {

std::vector<Visit> walk_tree(const Tree& tree) {
  std::vector<Visit> visits;
  visits.reserve(tree.nodes.size());
  std::vector<bool> reached(tree.nodes.size());
  std::vector<Visit> pending{{0, -1, 0}};
  while (!pending.empty()) {
    const Visit visit = pending.back();
    pending.pop_back();
    if (visit.node < 0 || visit.node >= std::ssize(tree.nodes)) {
      throw InputError("node ", visit.parent, " has child ", visit.node, ", which does not exist");
    }
    if (reached[visit.node]) {
      throw InputError("node ", visit.node, " is reached twice, so the nodes do not form a tree");
    }
    reached[visit.node] = true;
    visits.push_back(visit);
    if (const TreeNode& node = tree.nodes[visit.node]; !node.is_leaf()) {
      pending.push_back({node.right, visit.node, visit.depth + 1});
      pending.push_back({node.left, visit.node, visit.depth + 1});
    }
  }
  return visits;
}

std::vector<Visit> children_before_parents(const Tree& tree) {
  std::vector<Visit> visits = walk_tree(tree);
  std::ranges::reverse(visits);
  return visits;
}

Tree numbered_by_level(const Tree& tree) {
  const int64_t width = tree.leaf_width;
  Tree result{.leaf_width = tree.leaf_width};
  std::vector<int32_t> order{0};
  for (size_t next = 0; next < order.size(); ++next) {
    const int64_t first = order[next] * width;
    std::copy_n(&tree.leaf_values[first], width, std::back_inserter(result.leaf_values));
    std::copy_n(&tree.base_weights[first], width, std::back_inserter(result.base_weights));
    TreeNode& node = result.nodes.emplace_back(tree.nodes[order[next]]);
    if (node.is_leaf()) continue;
    order.insert(order.end(), {node.left, node.right});
    node.left = static_cast<int32_t>(order.size()) - 2;
    node.right = node.left + 1;
    if (!node.categorical) continue;
    const std::span<const int32_t> codes = tree.categories_of(node);
    node.first_category = static_cast<uint32_t>(result.categories.size());
    result.categories.insert(result.categories.end(), codes.begin(), codes.end());
  }
  return result;
}

}  // namespace hornbeam
