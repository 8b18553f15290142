#include "model/tree_statistics.h"

#include <algorithm>
#include <cmath>

#include "math/float_bits.h"

namespace hornbeam {
namespace {

float to_two_bytes(float value) {
  const auto rounded = bits_as<float>((bits_as<uint32_t>(value) + 0x8000U) & 0xffff0000U);
  return std::isfinite(rounded) && std::isnormal(value) ? rounded : value;
}

}  // namespace

void derive_statistics(Tree& tree) {
  const int64_t width = tree.leaf_width;
  tree.base_weights = tree.leaf_values;
  for (const Visit& visit : children_before_parents(tree)) {
    TreeNode& node = tree.nodes[visit.node];
    if (node.is_leaf()) continue;
    const double left = tree.nodes[node.left].cover;
    const double both = left + tree.nodes[node.right].cover;
    const double share = both > 0 ? left / both : 0.5;
    node.cover = static_cast<float>(lesser<double>(both, kLargestFloat));
    float* weights = tree.base_weights.data();
    for (int64_t output = 0; output < width; ++output) {
      weights[visit.node * width + output] =
          static_cast<float>(share * weights[node.left * width + output] +
                             (1 - share) * weights[node.right * width + output]);
    }
  }
}

bool has_derived_statistics(const Tree& tree) {
  // Most trees that have not are known by their first leaf.
  const auto leaf = std::ranges::find_if(tree.nodes, &TreeNode::is_leaf) - tree.nodes.begin();
  if (tree.base_weights[leaf * tree.leaf_width] != tree.leaf_values[leaf * tree.leaf_width])
    return false;
  Tree derived = tree;
  derive_statistics(derived);
  const auto is_same = [](float a, float b) {
    return bits_as<uint32_t>(a) == bits_as<uint32_t>(b);
  };
  return std::ranges::equal(tree.base_weights, derived.base_weights, is_same) &&
         std::ranges::equal(tree.nodes, derived.nodes, [&](const TreeNode& a, const TreeNode& b) {
           return is_same(a.cover, b.cover) && (!a.is_leaf() || is_same(a.gain, 0));
         });
}

void round_statistics(Tree& tree) {
  for (float& value : tree.leaf_values) value = to_two_bytes(value);
  for (TreeNode& node : tree.nodes) {
    node.cover = to_two_bytes(node.cover);
    node.gain = node.is_leaf() ? 0 : to_two_bytes(node.gain);
  }
  derive_statistics(tree);
}

}  // namespace hornbeam
