#include "compute/packed_forest.h"

#include <algorithm>

namespace hornbeam {
namespace {

struct HostForest {
  std::vector<PackedTree> trees;
  std::vector<PackedNode> nodes;
  std::vector<float> leaf_values;
  std::vector<int32_t> node_numbers;
  std::vector<uint32_t> category_words;
  std::vector<int32_t> split_columns;

  float add_category_set(std::span<const int32_t> codes) {
    const size_t position = category_words.size();
    const uint32_t bits = codes.empty() ? 0 : codes.back() + 1;
    category_words.resize(position + 1 + ceil_div(bits, 32U));
    if (category_words.size() > UINT32_MAX)
      throw InputError("the model's category sets are too large");
    category_words[position] = bits;
    for (const int32_t code : codes) set_bit(&category_words[position + 1], code);
    return bits_as<float>(static_cast<uint32_t>(position));
  }

  // Breadth first, which puts siblings side by side and leaves out unreachable nodes.
  void add(const WeightedTree& weighted) {
    const Tree& tree = *weighted.tree;
    PackedTree packed{std::ssize(nodes), std::ssize(leaf_values), 0,
                      weighted.output,   tree.leaf_width,         false};
    std::vector<int32_t> depths{0};
    node_numbers.push_back(0);
    for (int32_t position = 0; position < std::ssize(depths); ++position) {
      const int32_t number = node_numbers[packed.first_node + position];
      const TreeNode& node = tree.nodes[number];
      for (int32_t output = 0; output < tree.leaf_width; ++output) {
        leaf_values.push_back(weighted.weight *
                              tree.leaf_values[int64_t{number} * tree.leaf_width + output]);
      }
      packed.depth = depths[position];
      if (node.is_leaf()) {
        nodes.push_back({missing_value(), position, -1, false, false});
        continue;
      }
      split_columns.push_back(node.column);
      packed.has_categories |= node.categorical;
      // Nothing is below a NaN threshold, so every present value goes right of it.
      const float threshold = is_missing(node.threshold) ? -float_infinity() : node.threshold;
      nodes.push_back({node.categorical ? add_category_set(tree.categories_of(node)) : threshold,
                       static_cast<int32_t>(depths.size()), node.column, !node.missing_left,
                       node.categorical});
      node_numbers.insert(node_numbers.end(), {node.left, node.right});
      depths.insert(depths.end(), 2, packed.depth + 1);
    }
    trees.push_back(packed);
  }
};

}  // namespace

PackedForest::PackedForest(Memory& memory, std::span<const WeightedTree> trees) {
  HostForest forest;
  for (const WeightedTree& tree : trees) forest.add(tree);
  used_columns_ = std::move(forest.split_columns);
  std::sort(used_columns_.begin(), used_columns_.end());
  used_columns_.erase(std::unique(used_columns_.begin(), used_columns_.end()), used_columns_.end());
  for (PackedNode& node : forest.nodes) {
    const auto used = std::lower_bound(used_columns_.begin(), used_columns_.end(), node.column);
    node.column = static_cast<int32_t>(used - used_columns_.begin());
  }
  trees_ = Buffer<PackedTree>::from_host(memory, forest.trees);
  nodes_ = Buffer<PackedNode>::from_host(memory, forest.nodes);
  leaf_values_ = Buffer<float>::from_host(memory, forest.leaf_values);
  node_numbers_ = Buffer<int32_t>::from_host(memory, forest.node_numbers);
  category_words_ = Buffer<uint32_t>::from_host(memory, forest.category_words);
}

ForestView PackedForest::view(int32_t first, int32_t end) const {
  return {trees_.data() + first, nodes_.data(),          leaf_values_.data(),
          node_numbers_.data(),  category_words_.data(), end - first};
}

}  // namespace hornbeam
