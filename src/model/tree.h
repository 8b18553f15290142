#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace hornbeam {

// Codes pass through float32, which holds no more.
constexpr int32_t kLargestCategoryCode = (1 << 24) - 1;

// A row goes left if its value is below `threshold` or, at a categorical split, if its code is not
// among the node's categories. A missing value follows `missing_left`.
struct TreeNode {
  int32_t left = -1;  // -1 at a leaf
  int32_t right = -1;
  int32_t column = 0;
  float threshold = 0;
  bool missing_left = false;
  bool categorical = false;
  uint32_t first_category = 0;  // into Tree::categories
  uint32_t category_count = 0;
  float gain = 0;
  float cover = 0;  // the sum of hessians

  bool is_leaf() const { return left < 0; }
  bool operator==(const TreeNode&) const = default;
};

// Node 0 is the root. A loaded tree may hold nodes that the root does not reach.
struct Tree {
  int32_t leaf_width = 1;  // outputs per leaf
  std::vector<TreeNode> nodes;
  std::vector<float> leaf_values;   // nodes x leaf_width, learning rate included; 0 at splits
  std::vector<float> base_weights;  // nodes x leaf_width, as in XGBoost's model files
  std::vector<int32_t> categories;  // ascending within each node

  std::span<const int32_t> categories_of(const TreeNode& node) const {
    return std::span(categories).subspan(node.first_category, node.category_count);
  }
  bool operator==(const Tree&) const = default;
};

// A tree that gives every row these values.
inline Tree single_leaf(const std::vector<float>& values) {
  return {static_cast<int32_t>(values.size()), {{.cover = 1}}, values, values, {}};
}

struct Visit {
  int32_t node;
  int32_t parent;  // -1 for the root
  int32_t depth;
};

// The nodes that the root reaches: each before its left subtree, and that before its right. Throws
// an InputError if a child does not exist or is reached twice.
std::vector<Visit> walk_tree(const Tree& tree);

// The same nodes in the opposite order.
std::vector<Visit> children_before_parents(const Tree& tree);

// Only the nodes that the root reaches, numbered level by level.
Tree numbered_by_level(const Tree& tree);

}  // namespace hornbeam
