#include "compute/packed_forest.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <numeric>

#include "compute/packed_threshold.h"

namespace hornbeam {
namespace {

struct HostForest {
  std::vector<PackedTree> trees;
  std::vector<PackedNode> nodes;
  std::vector<float> leaf_values;
  std::vector<int32_t> node_numbers;
  std::vector<uint32_t> category_words;

  explicit HostForest(std::span<const WeightedTree> weighted) {
    size_t count = 0;
    for (const WeightedTree& each : weighted) count += each.tree->nodes.size();
    nodes.reserve(count);
    leaf_values.reserve(count);
    node_numbers.reserve(count);
    for (const WeightedTree& each : weighted) add(each);
  }

  // Breadth first, which puts siblings side by side and leaves out unreachable nodes.
  void add(const WeightedTree& weighted) {
    const Tree& tree = *weighted.tree;
    PackedTree packed{std::ssize(nodes), std::ssize(leaf_values), 0,
                      weighted.output,   tree.leaf_width,         1};
    node_numbers.push_back(0);
    for (int32_t position = 0, end_of_level = 1; position < packed.nodes; ++position) {
      if (position == end_of_level) {
        ++packed.depth;
        end_of_level = packed.nodes;
      }
      const int32_t number = node_numbers[packed.first_node + position];
      const TreeNode& node = tree.nodes[number];
      for (int32_t output = 0; output < tree.leaf_width; ++output) {
        leaf_values.push_back(weighted.weight *
                              tree.leaf_values[int64_t{number} * tree.leaf_width + output]);
      }
      if (node.is_leaf()) {
        nodes.push_back({missing_value(), 0, 0, false, false});
        continue;
      }
      nodes.push_back({packed_threshold(tree, node, category_words), packed.nodes - position,
                       node.column, !node.missing_left, node.categorical});
      node_numbers.push_back(node.left);
      node_numbers.push_back(node.right);
      packed.nodes += 2;
    }
    trees.push_back(packed);
  }

  // Returns the columns that splits read, and makes each split name its own by position.
  std::vector<int32_t> number_used_columns() {
    std::vector<int32_t> used;
    for (const PackedNode& node : nodes) {
      if (!node.is_leaf()) used.push_back(node.column);
    }
    if (used.empty()) return used;
    // Marking is far quicker than sorting, unless the data is much wider than the forest is large.
    std::vector<int32_t> positions;
    if (const int64_t largest = std::ranges::max(used); largest < 16 * std::ssize(used)) {
      positions.assign(largest + 1, -1);
      for (const int32_t column : used) positions[column] = 0;
      used.clear();
      for (int32_t column = 0; column <= largest; ++column) {
        if (positions[column] < 0) continue;
        positions[column] = static_cast<int32_t>(used.size());
        used.push_back(column);
      }
    } else {
      std::ranges::sort(used);
      used.erase(std::unique(used.begin(), used.end()), used.end());
    }
    for (PackedNode& node : nodes) {
      if (node.is_leaf()) continue;
      node.column =
          positions.empty()
              ? static_cast<int32_t>(std::ranges::lower_bound(used, node.column) - used.begin())
              : positions[node.column];
    }
    return {used.begin(), used.end()};
  }

  // Calls visit(an array, the member of `view` that points to it).
  template <class Visit>
  void for_each_array(ForestView& view, const Visit& visit) const {
    visit(trees, view.trees);
    visit(nodes, view.nodes);
    visit(leaf_values, view.leaf_values);
    visit(node_numbers, view.node_numbers);
    visit(category_words, view.category_words);
  }
};

}  // namespace

class PackedForest::Layouts {
 public:
  std::shared_ptr<const void> find(int32_t first, int32_t end, bool at_once,
                                   const std::function<std::shared_ptr<const void>()>& make) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find_if(
        latest_, [&](const Entry& entry) { return entry.first == first && entry.end == end; });
    const bool is_known = found != latest_.end();
    if (is_known) {
      std::rotate(found, found + 1, latest_.end());
    } else {
      if (latest_.size() == kKept) latest_.erase(latest_.begin());
      latest_.push_back({first, end, nullptr});
    }
    std::shared_ptr<const void>& layout = latest_.back().layout;
    if (!layout && (at_once || is_known)) layout = make();
    return layout;
  }

  template <class Make>
  const void* for_rows(const Make& make) {
    if (!has_row_layout_) {
      const std::lock_guard lock(mutex_);
      if (!has_row_layout_) row_layout_ = make();
      has_row_layout_ = true;
    }
    return row_layout_.get();
  }

 private:
  static constexpr size_t kKept = 3;

  struct Entry {
    int32_t first;
    int32_t end;
    std::shared_ptr<const void> layout;
  };

  std::mutex mutex_;
  std::vector<Entry> latest_;
  std::atomic<bool> has_row_layout_ = false;
  std::shared_ptr<const void> row_layout_;
};

PackedForest::PackedForest(Memory& memory, std::span<const WeightedTree> trees)
    : layouts_(std::make_shared<Layouts>()) {
  HostForest forest(trees);
  used_columns_ = forest.number_used_columns();
  has_categories_ = !forest.category_words.empty();

  int64_t bytes = 0;
  forest.for_each_array(all_, [&](const auto& array, const auto*&) {
    bytes += static_cast<int64_t>(std::span(array).size_bytes());
  });
  storage_ = Buffer<std::byte>(memory, bytes);
  std::vector<std::byte> staged(memory.is_host() ? 0 : bytes);
  std::byte* const target = staged.empty() ? storage_.data() : staged.data();
  size_t offset = 0;
  forest.for_each_array(all_, [&]<class T>(const std::vector<T>& array, const T*& pointer) {
    pointer = reinterpret_cast<const T*>(storage_.data() + offset);
    if (!array.empty()) std::memcpy(target + offset, array.data(), array.size() * sizeof(T));
    offset += array.size() * sizeof(T);
  });
  memory.copy(storage_.data(), staged.data(), staged.size());
  trees_ = std::move(forest.trees);
}

PackedForest PackedForest::reading(std::vector<int32_t> columns) const {
  PackedForest other = *this;
  other.used_columns_ = std::move(columns);
  other.layouts_ = std::make_shared<Layouts>();
  return other;
}

ForestView PackedForest::view(int32_t first, int32_t end) const {
  ForestView some = all_;
  some.trees += first;
  some.tree_count = end - first;
  return some;
}

std::vector<int32_t> PackedForest::order_by_output(int32_t first, int32_t end) const {
  const std::span<const PackedTree> some = trees(first, end);
  std::vector<int32_t> order(some.size());
  std::iota(order.begin(), order.end(), 0);
  if (std::ranges::all_of(some, [](const PackedTree& tree) { return tree.width == 1; })) {
    std::ranges::stable_sort(order, {}, [&](int32_t index) { return some[index].output; });
  }
  return order;
}

const void* PackedForest::row_layout(
    std::shared_ptr<const void> (*make)(const PackedForest&)) const {
  return layouts_->for_rows([&] { return make(*this); });
}

std::shared_ptr<const void> PackedForest::layout_of(
    int32_t first, int32_t end, bool at_once,
    const std::function<std::shared_ptr<const void>()>& make) const {
  return layouts_->find(first, end, at_once, make);
}

}  // namespace hornbeam
