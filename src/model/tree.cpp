#include "model/tree.h"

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

}  // namespace hornbeam
