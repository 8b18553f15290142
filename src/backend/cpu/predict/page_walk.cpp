// Rows of a page go down a few trees by their codes, as in each round of training.
#include <algorithm>
#include <cstring>
#include <functional>
#include <vector>

#include "backend/cpu/predict/walk.h"

namespace hornbeam::cpu::scoring {
namespace {

// A split in terms of a page's codes. A numeric one sends a code right if, less `lowered`, it is at
// least `least`: lowering turns the missing code into the largest.
struct alignas(32) CodeNode {
  const uint8_t* codes;
  int32_t to_left;
  uint32_t stride;
  uint32_t mask;  // of a code among the two bytes at its address
  uint32_t lowered;
  uint32_t least;
  uint32_t set;  // the first word of a categorical split's bits, one for each code; otherwise 0
};

class CodeForest {
 public:
  CodeForest(const ForestPass& pass, const Binning& binning, const PageView& page)
      : forest_(pass.view()) {
    for (const PackedTree& tree : pass.forest->trees(pass.first_tree, pass.end_tree)) {
      for (const PackedNode& node : std::span(forest_.nodes + tree.first_node, tree.nodes)) {
        if (node.is_leaf()) {
          nodes_.push_back({page.dense, 0, 0, 0, 0, 1, 0});
        } else {
          add_split(node, pass.forest->used_columns()[node.column], binning, page);
        }
      }
    }
  }

  void find_leaves(int32_t index, int64_t first_row, int32_t rows, int32_t* leaves) const {
    const PackedTree& tree = forest_.trees[index];
    const CodeNode* root = &nodes_[tree.first_node - forest_.trees[0].first_node];
    const auto code_at = [first_row](const CodeNode& node, int32_t row) {
      uint16_t bytes = 0;
      std::memcpy(&bytes, node.codes + (first_row + row) * node.stride, sizeof bytes);
      return bytes & node.mask;
    };
    std::array<const CodeNode*, kMostWalks> at;  // NOLINT(*-member-init)
    std::fill_n(at.begin(), rows, root);
    if (sets_.size() == 1) {
      walk_from_roots(at.data(), rows, tree.depth, [=](const CodeNode& node, int32_t row) {
        return code_at(node, row) - node.lowered >= node.least;
      });
    } else {
      walk_from_roots(at.data(), rows, tree.depth,
                      [=, sets = sets_.data()](const CodeNode& node, int32_t row) {
                        const uint32_t code = code_at(node, row);
                        const uint32_t in_set = code & -static_cast<uint32_t>(node.set != 0);
                        return static_cast<int>(has_bit(sets + node.set, in_set)) |
                               static_cast<int>(code - node.lowered >= node.least);
                      });
    }
    for (int32_t row = 0; row < rows; ++row) leaves[row] = static_cast<int32_t>(at[row] - root);
  }

 private:
  void add_split(const PackedNode& split, int32_t index, const Binning& binning,
                 const PageView& page) {
    const BinnedColumn& column = binning.columns[index];
    CodeNode& node = nodes_.emplace_back(
        CodeNode{page.address(0, column), split.to_left, column.stride, 0xff, 0, UINT32_MAX, 0});
    if (column.storage == Storage::kShorts) node.mask = 0xffff;
    const auto goes_right = [&](float edge) {
      return split.goes_right(as_feature(edge), forest_.category_words);
    };
    const std::span<const float> edges(&binning.edges[column.first_cell], column.bins + 1);
    if (!split.categorical) {
      const auto least =
          std::partition_point(edges.begin() + 1, edges.end(), std::not_fn(goes_right));
      node.lowered = split.missing_right ? 1 : 0;
      node.least = static_cast<uint32_t>(least - edges.begin()) - node.lowered;
      return;
    }
    node.set = static_cast<uint32_t>(sets_.size());
    sets_.resize(sets_.size() + edges.size() / 32 + 1);
    for (uint32_t code = 0; code < edges.size(); ++code) {
      sets_[node.set + code / 32] |= static_cast<uint32_t>(goes_right(edges[code])) << (code % 32);
    }
  }

  ForestView forest_;
  std::vector<CodeNode> nodes_;
  std::vector<uint32_t> sets_{0};
};

// Slicing costs about as much for each column as walking does for each step.
bool suits_codes(const ForestPass& pass, const Binning& binning) {
  int64_t steps = 0;
  for (const PackedTree& tree : pass.forest->trees(pass.first_tree, pass.end_tree)) {
    steps += tree.depth;
  }
  const std::vector<int32_t>& used = pass.forest->used_columns();
  return !used.empty() && (steps <= std::ssize(used) || pass.end_tree - pass.first_tree <= 3) &&
         std::ranges::all_of(used, [&](int32_t index) {
           if (index >= binning.schema.columns) return false;
           const Storage storage = binning.columns[index].storage;
           return storage == Storage::kBytes || storage == Storage::kShorts;
         });
}

}  // namespace

bool walk_page(const Machine& machine, const ForestPass& pass, const Binning& binning,
               const Page& page) {
  constexpr int32_t kRows = 128;
  if (!suits_codes(pass, binning)) return false;
  const CodeForest forest(pass, binning, page.view());
  const int32_t trees = pass.end_tree - pass.first_tree;
  machine.threads.run_ranges(page.rows, 16 * kRows, [&](int64_t begin, int64_t end, int) {
    std::array<int32_t, kRows> leaves;  // NOLINT(*-member-init)
    for (int64_t first = begin; first < end; first += kRows) {
      const auto rows = static_cast<int32_t>(lesser<int64_t>(kRows, end - first));
      for (int32_t index = 0; index < trees; ++index) {
        forest.find_leaves(index, first, rows, leaves.data());
        record_leaves(pass, {&index, 1}, leaves.data(), kRows, first, rows);
      }
    }
  });
  return true;
}

}  // namespace hornbeam::cpu::scoring
