// One row goes down many trees at once.
#include <vector>

#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/predict/walk.h"

namespace hornbeam::cpu::scoring {
namespace {

// A numeric split in half the bytes, decided by one comparison of integers. A row has two order
// keys for each column: in the first a missing value is the lowest, and in the second the highest.
struct KeyNode {
  uint32_t bound;  // a key above this goes right; at a leaf, the bits of its first value
  uint16_t key;    // at a leaf 0, which is a key of 0
  uint16_t to_left;
};

constexpr size_t first_key_of(size_t position) { return 2 * position + 2; }
static_assert(first_key_of(kColumnsOnStack) <= UINT16_MAX);

// In the order of the packed nodes. Null if the forest does not fit.
std::shared_ptr<const void> make_key_nodes(const PackedForest& packed) {
  if (packed.has_categories() || packed.used_columns().size() > kColumnsOnStack) return nullptr;
  const ForestView forest = packed.view(0, packed.size());
  const auto nodes = std::make_shared<std::vector<KeyNode>>();
  for (const PackedTree& tree : packed.trees(0, packed.size())) {
    if (tree.nodes > UINT16_MAX) return nullptr;
    for (int64_t position = 0; position < tree.nodes; ++position) {
      const PackedNode& node = forest.nodes[tree.first_node + position];
      const float value = forest.leaf_values[tree.first_value + position * tree.width];
      const auto key = static_cast<uint16_t>(first_key_of(node.column) + node.missing_right);
      nodes->push_back(node.is_leaf() ? KeyNode{bits_as<uint32_t>(value), 0, 0}
                                      : KeyNode{order_key(node.threshold) - 1, key,
                                                static_cast<uint16_t>(node.to_left)});
    }
  }
  return {nodes, nodes->data()};
}

template <class Node, class GoesRight>
void walk_trees(const ForestPass& pass, const Node* nodes, int64_t row,
                const GoesRight& goes_right) {
  constexpr int32_t kTogether = 128;
  const ForestView forest = pass.view();
  const bool adds = pass.result == ForestPass::Result::kAddValues;
  std::array<const Node*, kTogether> at;  // NOLINT(*-member-init)
  for (int32_t first = 0; first < forest.tree_count; first += kTogether) {
    const PackedTree* trees = forest.trees + first;
    const int32_t count = lesser(kTogether, forest.tree_count - first);
    int32_t depth = 0;
    int32_t differences = 0;
    for (int32_t i = 0; i < count; ++i) {
      at[i] = nodes + trees[i].first_node;
      depth = greater(depth, trees[i].depth);
      differences |= (trees[i].width ^ 1) | (trees[i].output ^ trees[0].output);
    }
    walk_from_roots(at.data(), count, depth, goes_right);
    const auto leaf = [&](int32_t i) { return at[i] - nodes - trees[i].first_node; };
    if (!adds || differences != 0) {
      for (int32_t i = 0; i < count; ++i) {
        pass.record(forest, first + i, row, static_cast<int32_t>(leaf(i)));
      }
      continue;
    }
    float& out = pass.out[trees[0].output * pass.plane_stride + row];
    float sum = out;
    for (int32_t i = 0; i < count; ++i) {
      if constexpr (std::is_same_v<Node, KeyNode>) {
        sum += bits_as<float>(at[i]->bound);
      } else {
        sum += forest.leaf_values[trees[i].first_value + leaf(i)];
      }
    }
    out = sum;
  }
}

}  // namespace

void walk_row(const ForestPass& pass, const float* values, int64_t row) {
  const PackedForest& forest = *pass.forest;
  if (const auto* nodes = static_cast<const KeyNode*>(forest.row_layout(make_key_nodes))) {
    std::array<uint32_t, first_key_of(kColumnsOnStack)> keys;  // NOLINT(*-member-init)
    keys[0] = 0;
    for (size_t position = 0; position < forest.used_columns().size(); ++position) {
      const uint32_t if_missing = -static_cast<uint32_t>(is_missing(values[position]));
      keys[first_key_of(position)] = order_key(values[position]) & ~if_missing;
      keys[first_key_of(position) + 1] = order_key(values[position]) | if_missing;
    }
    return walk_trees(pass, nodes, row,
                      [&](const KeyNode& node, int32_t) { return node.bound < keys[node.key]; });
  }
  const ForestView view = pass.view();
  if (forest.has_categories()) {
    return walk_trees(pass, view.nodes, row, [&](const PackedNode& node, int32_t) {
      return goes_right_unbranched(node, values[node.column], view.category_words);
    });
  }
  walk_trees(pass, view.nodes, row, [=](const PackedNode& node, int32_t) {
    return node.goes_right_of_threshold(values[node.column]);
  });
}

}  // namespace hornbeam::cpu::scoring
