#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "base/error.h"
#include "math/float_bits.h"
#include "model/model_document.h"
#include "model/tree.h"
#include "params/declarations.h"

namespace hornbeam {
namespace {

// XGBoost's marks: the parent of a scalar tree's root, the column of a deleted node, and the
// threshold of a node that has none.
constexpr int32_t kNoParent = INT32_MAX;
constexpr int32_t kDeleted = INT32_MAX;
constexpr float kNoThreshold = std::numeric_limits<float>::denorm_min();

using Integers = std::span<const int64_t>;

void check_length(std::string_view key, size_t length, size_t expected) {
  if (length != expected) throw InputError("'", key, "' has ", length, " values, not ", expected);
}

Integers integers_of(const Document& document, std::string_view key, size_t count) {
  const Integers values = document.integers(key);
  check_length(key, values.size(), count);
  return values;
}

std::vector<float> floats_of(const Document& document, std::string_view key, size_t count) {
  std::vector<float> values = document.floats(key);
  check_length(key, values.size(), count);
  return values;
}

// Out-of-range values stay out of range.
int32_t narrowed(int64_t value) {
  return static_cast<int32_t>(std::clamp<int64_t>(value, INT32_MIN, INT32_MAX));
}

// Whether each node but the root is the child of one earlier node, as it is unless some were
// pruned. Such nodes form a tree, which is quicker to see this way than by walking it.
bool descends_in_order(const Tree& tree) {
  const auto count = static_cast<int32_t>(tree.nodes.size());
  std::vector<int32_t> parents(count);  // leaves count at the root
  for (int32_t i = 0; i < count; ++i) {
    const TreeNode& node = tree.nodes[i];
    const bool follows = lesser(node.left, node.right) > i;
    const bool is_within = greater(node.left, node.right) < count;
    const bool is_sound = follows && is_within;
    if (is_sound == node.is_leaf()) return false;
    ++parents[is_sound ? node.left : 0];
    ++parents[is_sound ? node.right : 0];
  }
  return std::count(parents.begin() + 1, parents.end(), 1) == count - 1;
}

// Fills in the nodes' children. Returns which nodes the root does not reach, if there may be any.
std::vector<bool> read_shape(const Document& document, size_t count, Tree& tree) {
  const Integers left = integers_of(document, "left_children", count);
  const Integers right = integers_of(document, "right_children", count);
  tree.nodes.resize(count);
  for (size_t i = 0; i < count; ++i) {
    if (left[i] < -1)
      throw InputError("node ", i, " has child ", left[i], ", which does not exist");
    tree.nodes[i].left = narrowed(left[i]);
    tree.nodes[i].right = narrowed(right[i] | left[i] >> 63);  // -1 at a leaf
  }
  if (descends_in_order(tree)) return {};
  std::vector<bool> unreached(count, true);
  for (const Visit& visit : walk_tree(tree)) unreached[visit.node] = false;
  for (size_t i = 0; i < count; ++i) {
    if (unreached[i]) tree.nodes[i] = {};
  }
  return unreached;
}

void read_splits(const Document& document, const std::vector<float>& conditions, int32_t columns,
                 Tree& tree) {
  const size_t count = tree.nodes.size();
  const Integers column = integers_of(document, "split_indices", count);
  const Integers missing_left = integers_of(document, "default_left", count);
  const Integers types =
      document.has("split_type") ? integers_of(document, "split_type", count) : Integers();
  for (size_t i = 0; i < count; ++i) {
    TreeNode& node = tree.nodes[i];
    if (node.is_leaf()) continue;
    if (column[i] < 0 || column[i] >= columns) {
      throw InputError("node ", i, " splits on column ", column[i], ", but there are ", columns);
    }
    const int64_t type = types.empty() ? 0 : types[i];
    if (type != 0 && type != 1) throw InputError("node ", i, " has unknown split type ", type);
    node.column = static_cast<int32_t>(column[i]);
    node.missing_left = missing_left[i] != 0;
    node.categorical = type == 1;
    if (node.categorical) continue;
    // No value is below NaN, just as none is below minus infinity.
    node.threshold =
        std::isnan(conditions[i]) ? -std::numeric_limits<float>::infinity() : conditions[i];
  }
}

void add_category_set(Integers codes, int64_t node, std::vector<int32_t>& sets) {
  if (codes.empty()) return;
  const bool ascends = std::ranges::adjacent_find(codes, std::greater_equal()) == codes.end();
  const int64_t least = ascends ? codes.front() : std::ranges::min(codes);
  const int64_t most = ascends ? codes.back() : std::ranges::max(codes);
  if (least < 0 || most > kLargestCategoryCode) {
    throw InputError("node ", node, " has category ", least < 0 ? least : most, ", outside 0 to ",
                     kLargestCategoryCode);
  }
  const auto set = sets.insert(sets.end(), codes.begin(), codes.end());
  if (ascends) return;
  std::sort(set, sets.end());
  sets.erase(std::unique(set, sets.end()), sets.end());
}

void read_category_sets(const Document& document, Tree& tree) {
  if (std::ranges::none_of(tree.nodes, &TreeNode::categorical)) return;
  const Integers codes = document.integers("categories");
  const Integers nodes = document.integers("categories_nodes");
  const Integers starts = integers_of(document, "categories_segments", nodes.size());
  const Integers sizes = integers_of(document, "categories_sizes", nodes.size());
  tree.categories.reserve(codes.size());
  size_t entry = 0;
  int64_t previous_end = 0;
  for (int64_t i = 0; i < std::ssize(tree.nodes); ++i) {
    TreeNode& node = tree.nodes[i];
    if (!node.categorical) continue;
    while (entry < nodes.size() && nodes[entry] < i) ++entry;
    if (entry == nodes.size() || nodes[entry] != i || starts[entry] < previous_end ||
        sizes[entry] < 0 || sizes[entry] > std::ssize(codes) - starts[entry]) {
      throw InputError("the categories of node ", i, " are missing or out of range");
    }
    previous_end = starts[entry] + sizes[entry];
    node.first_category = static_cast<uint32_t>(tree.categories.size());
    add_category_set(codes.subspan(starts[entry], sizes[entry]), i, tree.categories);
    node.category_count = static_cast<uint32_t>(tree.categories.size()) - node.first_category;
  }
}

// Before 3.2, trees with vector leaves have no statistics.
void read_statistics(const Document& document, Tree& tree) {
  const size_t count = tree.nodes.size();
  // Under multi_projection_ratio, XGBoost stores those of the projected outputs, which say nothing.
  const size_t stored = document.has("leaf_weights") ? document.floats("base_weights").size() : 0;
  const bool is_projected =
      stored > 0 && stored % count == 0 && stored < count * tree.leaf_width &&
      document.floats("leaf_weights").size() >= (count + 1) / 2 * tree.leaf_width;
  tree.base_weights = is_projected ? std::vector<float>(count * tree.leaf_width)
                                   : floats_of(document, "base_weights", count * tree.leaf_width);
  if (tree.leaf_width > 1 && !document.has("loss_changes")) return;
  const std::vector<float> gains = floats_of(document, "loss_changes", count);
  const std::vector<float> covers = floats_of(document, "sum_hessian", count);
  for (size_t i = 0; i < count; ++i) {
    tree.nodes[i].gain = gains[i];
    tree.nodes[i].cover = covers[i];
  }
}

// A scalar leaf keeps its value in place of a threshold. A vector leaf keeps it in a row of
// `leaf_weights`, whose number is in place of its right child, or before 3.2 in `base_weights`.
void read_leaves(const Document& document, const std::vector<float>& conditions,
                 const std::vector<bool>& unreached, Tree& tree) {
  const int64_t width = tree.leaf_width;
  const bool has_rows = width > 1 && document.has("leaf_weights");
  const std::vector<float> leaf_rows =
      has_rows ? document.floats("leaf_weights") : std::vector<float>();
  const auto& values = has_rows ? leaf_rows : width > 1 ? tree.base_weights : conditions;
  const Integers right = document.integers("right_children");
  tree.leaf_values.resize(tree.base_weights.size());
  if (width == 1 && unreached.empty()) {
    std::ranges::transform(tree.nodes, values, tree.leaf_values.begin(),
                           [](const TreeNode& node, float value) {
                             return bits_as<float>(bits_as<int32_t>(value) & node.left >> 31);
                           });
    return;
  }
  for (int64_t i = 0; i < std::ssize(tree.nodes); ++i) {
    if (!tree.nodes[i].is_leaf() || (!unreached.empty() && unreached[i])) continue;
    const int64_t row = has_rows ? right[i] : i;
    if (row < 0 || row >= std::ssize(values) / width) {
      throw InputError("leaf ", i, " has no values in 'leaf_weights'");
    }
    std::copy_n(values.begin() + row * width, width, tree.leaf_values.begin() + i * width);
  }
}

// XGBoost's predictor takes the right child to be the node after the left.
bool has_adjacent_siblings(const Tree& tree) {
  return std::ranges::all_of(tree.nodes, [](const TreeNode& node) {
    return node.is_leaf() || node.right == node.left + 1;
  });
}

void write_category_sets(const Tree& tree, const std::vector<int64_t>& types, const Schema& schema,
                         Document& document) {
  Document::Integers codes{.type = 'l'};
  Document::Integers nodes{.type = 'l'};
  Document::Integers starts;
  Document::Integers sizes;
  for (int64_t i = 0; i < std::ssize(types); ++i) {
    if (types[i] == 0) continue;
    const TreeNode& node = tree.nodes[i];
    const auto set = tree.categories_of(node);
    nodes.values.push_back(i);
    starts.values.push_back(std::ssize(codes.values));
    codes.values.insert(codes.values.end(), set.begin(), set.end());
    if (set.empty()) {
      // XGBoost refuses an empty set, so it gets a code that no row has.
      const int64_t known = schema.dictionary_size(node.column);
      codes.values.push_back(known > 0 ? known : kLargestCategoryCode);
    }
    sizes.values.push_back(std::ssize(codes.values) - starts.values.back());
  }
  document["categories"].value = std::move(codes);
  document["categories_nodes"].value = std::move(nodes);
  document["categories_segments"].value = std::move(starts);
  document["categories_sizes"].value = std::move(sizes);
}

// The arrays with a value for each node. They start as those of a tree of deleted nodes.
struct NodeArrays {
  explicit NodeArrays(size_t count)
      : parents(count, 0),
        left(count, -1),
        right(count, -1),
        columns(count, kDeleted),
        missing_left(count, 1),
        types(count, 0),
        conditions(count, 0) {}

  void set(const Tree& tree, const Visit& visit) {
    const int32_t i = visit.node;
    const TreeNode& node = tree.nodes[i];
    parents[i] = visit.parent < 0 && tree.leaf_width == 1 ? kNoParent : visit.parent;
    if (node.is_leaf()) {
      columns[i] = missing_left[i] = 0;
      conditions[i] = tree.leaf_width == 1 ? tree.leaf_values[i] : kNoThreshold;
      return;
    }
    left[i] = node.left;
    right[i] = node.right;
    columns[i] = node.column;
    missing_left[i] = node.missing_left ? 1 : 0;
    types[i] = node.categorical ? 1 : 0;
    conditions[i] = node.categorical ? kNoThreshold : node.threshold;
  }

  std::vector<int64_t> parents, left, right, columns, missing_left, types;
  std::vector<float> conditions;
};

Document::Floats number_leaf_rows(const Tree& tree, NodeArrays& arrays) {
  const int64_t width = tree.leaf_width;
  Document::Floats rows;
  for (int64_t i = 0; i < std::ssize(tree.nodes); ++i) {
    if (arrays.left[i] >= 0) continue;
    arrays.right[i] = std::ssize(rows) / width;
    std::copy_n(&tree.leaf_values[i * width], width, std::back_inserter(rows));
  }
  return rows;
}

Document::Floats statistic(const Tree& tree, float TreeNode::* field) {
  Document::Floats values;
  values.reserve(tree.nodes.size());
  for (const TreeNode& node : tree.nodes) values.push_back(node.*field);
  return values;
}

}  // namespace

Tree read_tree(const Document& document, int32_t columns) {
  const Document& sizes = document.object("tree_param");
  const size_t count = sizes.integer("num_nodes", 1);
  Tree tree{.leaf_width = std::max(1, sizes.integer("size_leaf_vector", 0, kMostOutputs))};
  const std::vector<bool> unreached = read_shape(document, count, tree);
  const std::vector<float> conditions = floats_of(document, "split_conditions", count);
  read_splits(document, conditions, columns, tree);
  read_category_sets(document, tree);
  read_statistics(document, tree);
  read_leaves(document, conditions, unreached, tree);
  return tree;
}

Document tree_document(const Tree& tree, int32_t index, const Schema& schema) {
  const std::vector<Visit> visits = walk_tree(tree);
  const size_t deleted = tree.nodes.size() - visits.size();
  // Only scalar trees can mark a node as deleted.
  if (!has_adjacent_siblings(tree) || (deleted > 0 && tree.leaf_width > 1)) {
    return tree_document(numbered_by_level(tree), index, schema);
  }
  NodeArrays arrays(tree.nodes.size());
  for (const Visit& visit : visits) arrays.set(tree, visit);

  Document document;
  document["id"].value = int64_t{index};
  Document& sizes = document["tree_param"];
  sizes["num_deleted"].value = std::to_string(deleted);
  sizes["num_feature"].value = std::to_string(schema.columns);
  sizes["num_nodes"].value = std::to_string(tree.nodes.size());
  sizes["size_leaf_vector"].value = std::to_string(tree.leaf_width);
  write_category_sets(tree, arrays.types, schema, document);
  if (tree.leaf_width > 1) document["leaf_weights"].value = number_leaf_rows(tree, arrays);
  document["parents"].value = Document::Integers{std::move(arrays.parents), 'l'};
  document["left_children"].value = Document::Integers{std::move(arrays.left), 'l'};
  document["right_children"].value = Document::Integers{std::move(arrays.right), 'l'};
  document["split_indices"].value = Document::Integers{std::move(arrays.columns), 'l'};
  document["default_left"].value = Document::Integers{std::move(arrays.missing_left), 'U'};
  document["split_type"].value = Document::Integers{std::move(arrays.types), 'U'};
  document["split_conditions"].value = std::move(arrays.conditions);
  document["base_weights"].value = tree.base_weights;
  document["loss_changes"].value = statistic(tree, &TreeNode::gain);
  document["sum_hessian"].value = statistic(tree, &TreeNode::cover);
  return document;
}

}  // namespace hornbeam
