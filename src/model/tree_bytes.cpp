#include "model/tree_bytes.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "base/caller.h"
#include "base/error.h"
#include "math/float_bits.h"
#include "model/tree_statistics.h"
#include "params/declarations.h"

namespace hornbeam {
namespace {

// The bits of a tree's flags. The leaves' width lies above them.
constexpr uint64_t kListsChildren = 1;
constexpr uint64_t kListsStatistics = 2;
constexpr int kFlagBits = 2;

// A split's test without its categories, as one number: the threshold's bits, and above them the
// column and two flags.
uint64_t test_of(const TreeNode& node) {
  const auto head = static_cast<uint64_t>(node.column) << 2 | (node.categorical ? 2U : 0U) |
                    (node.missing_left ? 1U : 0U);
  return head << 32 | (node.categorical ? 0 : bits_as<uint32_t>(node.threshold));
}

// Calls use(number) for the floats that a tree lists, in runs that each end with finish().
template <class MaybeConstTree, class Use, class Finish>
void for_each_run(MaybeConstTree& tree, bool lists_statistics, const Use& use,
                  const Finish& finish) {
  const auto run = [&](bool of_leaves, const auto& visit) {
    for (size_t at = 0; at < tree.nodes.size(); ++at) {
      if (tree.nodes[at].is_leaf() == of_leaves) visit(at);
    }
    finish();
  };
  const auto each_of = [&](auto& values) {
    return [&, width = static_cast<size_t>(tree.leaf_width)](size_t at) {
      for (size_t output = 0; output < width; ++output) use(values[at * width + output]);
    };
  };
  const auto cover = [&](size_t at) { use(tree.nodes[at].cover); };
  const auto gain = [&](size_t at) { use(tree.nodes[at].gain); };
  run(true, each_of(tree.leaf_values));
  run(true, cover);
  run(false, gain);
  if (!lists_statistics) return;
  run(false, cover);
  run(true, gain);
  run(true, each_of(tree.base_weights));
  run(false, each_of(tree.base_weights));
}

class TreePacker {
 public:
  // The commonest tests come first, and so get the shortest numbers.
  explicit TreePacker(std::span<const Tree> trees) {
    for (const Tree& tree : trees) {
      for (const TreeNode& node : tree.nodes) {
        if (!node.is_leaf()) ++numbers_[test_of(node)];
      }
    }
    std::vector<std::pair<uint64_t, uint64_t>> tests(numbers_.begin(), numbers_.end());
    std::ranges::sort(tests, {},
                      [](const auto& test) { return std::pair(~test.second, test.first); });
    put_number(tests.size());
    for (uint64_t number = 0; const auto& [test, uses] : tests) {
      numbers_[test] = ++number;
      put_number(test >> 32);
      put_high_bytes(static_cast<uint32_t>(test), 4);
    }
  }

  void put(const Tree& tree) {
    int32_t next = 1;
    const bool lists_children = !std::ranges::all_of(tree.nodes, [&](const TreeNode& node) {
      if (node.is_leaf()) return true;
      next += 2;
      return node.left == next - 2 && node.right == next - 1;
    });
    const bool lists_statistics = !has_derived_statistics(tree);
    put_number(tree.nodes.size());
    put_number(static_cast<uint64_t>(tree.leaf_width) << kFlagBits |
               (lists_children ? kListsChildren : 0) | (lists_statistics ? kListsStatistics : 0));
    const size_t marks = bytes.size();
    bytes.resize(marks + ceil_div<size_t>(tree.nodes.size(), 8));
    uint64_t previous = UINT64_MAX;
    for (size_t at = 0; at < tree.nodes.size(); ++at) {
      const TreeNode& node = tree.nodes[at];
      if (node.is_leaf()) continue;
      bytes[marks + at / 8] = static_cast<char>(bytes[marks + at / 8] | 1 << at % 8);
      const uint64_t test = test_of(node);
      put_number(test == std::exchange(previous, test) ? 0 : numbers_.at(test));
      if (lists_children) put_number(node.left), put_number(node.right);
      if (!node.categorical) continue;
      put_number(node.category_count);
      for (int32_t least = 0; const int32_t code : tree.categories_of(node))
        put_number(code - std::exchange(least, code + 1));
    }
    for_each_run(
        tree, lists_statistics, [&](float value) { run_.push_back(bits_as<uint32_t>(value)); },
        [&] { put_run(); });
  }

  std::string bytes;

 private:
  void put_number(uint64_t number) {
    for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
    bytes += static_cast<char>(number);
  }

  void put_high_bytes(uint32_t bits, int count) {
    for (int byte = 4 - count; byte < 4; ++byte) bytes += static_cast<char>(bits >> 8 * byte);
  }

  // Leaves out the low bytes that are zero in every float.
  void put_run() {
    uint32_t any = 1U << 24;
    for (const uint32_t bits : run_) any |= bits;
    const int count = 4 - std::countr_zero(any) / 8;
    put_number(count);
    for (const uint32_t bits : run_) put_high_bytes(bits, count);
    run_.clear();
  }

  std::unordered_map<uint64_t, uint64_t> numbers_;  // of each test, from 1
  std::vector<uint32_t> run_;
};

class TreeUnpacker {
 public:
  TreeUnpacker(std::string_view bytes, int32_t columns) : rest_(bytes) {
    tests_.resize(number(rest_.size() / 5));
    for (TreeNode& test : tests_) {
      const uint64_t head = number(uint64_t{4} * columns - 1);
      test = {.column = static_cast<int32_t>(head >> 2),
              .threshold = high_bytes(4),
              .missing_left = (head & 1) != 0,
              .categorical = (head & 2) != 0};
      if (is_missing(test.threshold) || columns == 0) throw InputError("a split is not valid");
    }
  }

  bool is_done() const { return rest_.empty(); }

  Tree next() {
    // Each leaf value takes a byte at least, and half of the nodes are leaves.
    Tree tree{.nodes = std::vector<TreeNode>(number(lesser<size_t>(2 * rest_.size(), INT32_MAX)))};
    const uint64_t flags = number(((uint64_t{kMostOutputs} + 1) << kFlagBits) - 1);
    tree.leaf_width = static_cast<int32_t>(flags >> kFlagBits);
    const size_t values = tree.nodes.size() * tree.leaf_width;
    if (values == 0 || values > 2 * rest_.size()) throw InputError("its size is not valid");
    tree.leaf_values.resize(values);
    tree.base_weights.resize(values);
    const int64_t splits = take_splits(tree, (flags & kListsChildren) != 0);
    if (std::ssize(walk_tree(tree)) != 2 * splits + 1) throw InputError("a split is never reached");
    const bool lists_statistics = (flags & kListsStatistics) != 0;
    int count = -1;
    const auto start_run = [&] {
      if (count < 0) count = greater(static_cast<int>(number(4)), 1);
    };
    for_each_run(
        tree, lists_statistics, [&](float& value) { start_run(), value = high_bytes(count); },
        [&] { start_run(), count = -1; });
    if (!lists_statistics) derive_statistics(tree);
    return tree;
  }

 private:
  std::string_view take(size_t count) {
    if (count > rest_.size()) throw InputError("its bytes end too soon");
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  uint64_t number(uint64_t most) {
    uint64_t value = 0;
    for (int shift = 0; shift < 63; shift += 7) {
      const auto byte = static_cast<uint8_t>(take(1)[0]);
      value |= uint64_t{byte & 0x7fU} << shift;
      if (value > most) break;
      if (byte < 0x80) return value;
    }
    throw InputError("a number is beyond ", most);
  }

  float high_bytes(int count) {
    uint32_t bits = 0;
    for (const char byte : take(count))
      bits = bits >> 8 | uint32_t{static_cast<uint8_t>(byte)} << 24;
    return bits_as<float>(bits);
  }

  int64_t take_splits(Tree& tree, bool lists_children) {
    const size_t count = tree.nodes.size();
    const std::string_view marks = take(ceil_div<size_t>(count, 8));
    int64_t splits = 0;
    uint64_t previous = 0;
    for (size_t at = 0; at < count; ++at) {
      if ((marks[at / 8] >> at % 8 & 1) == 0) continue;
      if (const uint64_t test = number(tests_.size()); test > 0) previous = test;
      if (previous == 0) throw InputError("its first split repeats none");
      TreeNode& node = tree.nodes[at] = tests_[previous - 1];
      for (int side = 1; int32_t* child : {&node.left, &node.right}) {
        *child = static_cast<int32_t>(
            lists_children ? number(count) : lesser<uint64_t>(2 * splits + side++, count));
      }
      ++splits;
      if (!node.categorical) continue;
      node.first_category = static_cast<uint32_t>(tree.categories.size());
      node.category_count = static_cast<uint32_t>(number(kLargestCategoryCode + 1));
      for (uint64_t left = node.category_count, least = 0; left > 0; --left) {
        least += number(kLargestCategoryCode);
        if (least > kLargestCategoryCode) throw InputError("it has category ", least);
        tree.categories.push_back(static_cast<int32_t>(least++));
      }
    }
    return splits;
  }

  std::string_view rest_;
  std::vector<TreeNode> tests_;
};

}  // namespace

std::string tree_bytes(std::span<const Tree> trees) {
  TreePacker packer(trees);
  for (const Tree& tree : trees) {
    poll_interrupt();
    packer.put(tree);
  }
  return std::move(packer.bytes);
}

std::vector<Tree> trees_from_bytes(std::string_view bytes, size_t count, int32_t columns) {
  TreeUnpacker unpacker(bytes, columns);
  std::vector<Tree> trees;
  try {
    while (trees.size() < count) {
      poll_interrupt();
      trees.push_back(unpacker.next());
    }
  } catch (const InputError& error) {
    throw InputError("tree ", trees.size(), ": ", error.what());
  }
  if (!unpacker.is_done()) throw InputError("bytes follow its last tree");
  return trees;
}

}  // namespace hornbeam
