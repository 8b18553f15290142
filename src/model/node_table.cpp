#include "model/node_table.h"

#include <algorithm>

#include "base/caller.h"
#include "math/float_bits.h"
#include "model/shown_split.h"
#include "model/tree.h"

namespace hornbeam {
namespace {

// Appends a row as for a leaf.
void add_row(NodeTable& table, int32_t tree, int32_t target, int32_t node, float gain,
             float cover) {
  table.tree.push_back(tree);
  table.target.push_back(target);
  table.node.push_back(node);
  for (auto* absent : {&table.column, &table.yes, &table.no, &table.missing}) absent->push_back(-1);
  table.split.push_back(missing_value());
  table.gain.push_back(gain);
  table.cover.push_back(cover);
  table.categories.emplace_back();
}

void describe_split(NodeTable& table, const Tree& tree, const TreeNode& node, const Model& model) {
  const ShownSplit split(node, model.schema, model.inputs);
  table.column.back() = node.column;
  if (split.has_threshold()) table.split.back() = split.threshold;
  table.yes.back() = split.yes;
  table.no.back() = split.no;
  table.missing.back() = split.missing;
  const auto set = tree.categories_of(node);
  table.categories.back().assign(set.begin(), set.end());
}

}  // namespace

NodeTable node_table(const Model& model) {
  require_trees(model, "a table of nodes");
  NodeTable table;
  for (int32_t index = 0; index < std::ssize(model.trees); ++index) {
    poll_interrupt();
    const Tree& tree = model.trees[index];
    const int32_t output = model.tree_outputs[index];
    std::vector<Visit> visits = walk_tree(tree);
    std::ranges::sort(visits, {}, &Visit::node);
    for (const Visit& visit : visits) {
      const TreeNode& node = tree.nodes[visit.node];
      if (!node.is_leaf()) {
        add_row(table, index, tree.leaf_width > 1 ? -1 : output, visit.node, node.gain, node.cover);
        describe_split(table, tree, node, model);
        continue;
      }
      for (int32_t i = 0; i < tree.leaf_width; ++i) {
        const float value = tree.leaf_values[int64_t{visit.node} * tree.leaf_width + i];
        add_row(table, index, output + i, visit.node, value, node.cover);
      }
    }
  }
  return table;
}

}  // namespace hornbeam
