#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/error.h"
#include "base/memory.h"
#include "math/routing.h"
#include "model/tree.h"

namespace hornbeam {

struct WeightedTree {
  const Tree* tree;  // reads the data's columns and codes: see tree_for_data
  int32_t output;    // the first output that it adds to
  float weight = 1;
};

// Trees laid out for prediction in one device's memory. Threads may share one.
class PackedForest {
 public:
  PackedForest(Memory& memory, std::span<const WeightedTree> trees);

  int32_t size() const { return static_cast<int32_t>(trees_.size()); }
  bool has_categories() const { return has_categories_; }

  // The data's columns that the trees read, ascending. Nodes name a column by its position here.
  const std::vector<int32_t>& used_columns() const { return used_columns_; }

  // The same trees, reading these columns in the place of used_columns().
  PackedForest reading(std::vector<int32_t> columns) const;

  // The trees from `first` up to `end`, for the device's kernels and for the host.
  ForestView view(int32_t first, int32_t end) const;
  std::span<const PackedTree> trees(int32_t first, int32_t end) const {
    return std::span(trees_).subspan(first, end - first);
  }

  // The indices of those trees, counted from `first`, in an order that brings each output's trees
  // together where it can and changes no sum.
  std::vector<int32_t> order_by_output(int32_t first, int32_t end) const;

  // What make() returns for those trees, kept for the latest few ranges. Unless `at_once`, null the
  // first time that a range is asked for. This is for the back end's layout for batches.
  std::shared_ptr<const void> layout_of(
      int32_t first, int32_t end, bool at_once,
      const std::function<std::shared_ptr<const void>()>& make) const;

  // What the first call's `make` returned. This is for the back end's layout for single rows.
  const void* row_layout(std::shared_ptr<const void> (*make)(const PackedForest&)) const;

 private:
  class Layouts;

  std::vector<PackedTree> trees_;
  std::vector<int32_t> used_columns_;
  bool has_categories_ = false;
  Buffer<std::byte> storage_;  // one array, so that it takes one copy to reach a GPU
  ForestView all_{};
  std::shared_ptr<Layouts> layouts_;
};

// Sends rows through some of a forest's trees.
struct ForestPass {
  enum class Result : uint8_t {
    kAddValues,    // to the plane of each output, in the order of the trees
    kLeafNumbers,  // in a plane for each tree
  };

  const PackedForest* forest;
  int32_t first_tree;
  int32_t end_tree;
  Result result;
  float* out;
  int64_t plane_stride;

  ForestView view() const { return forest->view(first_tree, end_tree); }

  // Writes the result of `row` reaching `leaf` of a tree of the pass's view.
  HB_PORTABLE void record(const ForestView& view, int32_t index, int64_t row, int32_t leaf) const {
    const PackedTree& tree = view.trees[index];
    if (result == Result::kLeafNumbers) {
      out[index * plane_stride + row] =
          static_cast<float>(view.node_numbers[tree.first_node + leaf]);
      return;
    }
    const float* values = view.leaf_values + tree.first_value + int64_t{leaf} * tree.width;
    for (int32_t k = 0; k < tree.width; ++k)
      out[(tree.output + k) * plane_stride + row] += values[k];
  }
};

// What a PackedNode holds as the threshold of this split. A category set is appended to `words`.
inline float packed_threshold(const Tree& tree, const TreeNode& split,
                              std::vector<uint32_t>& words) {
  // Nothing is below a NaN threshold, so every present value goes right of it.
  if (!split.categorical) return is_missing(split.threshold) ? -float_infinity() : split.threshold;
  const std::span<const int32_t> codes = tree.categories_of(split);
  const size_t position = words.size();
  const uint32_t bits = codes.empty() ? 0 : codes.back() + 1;
  words.resize(position + 1 + ceil_div(bits, 32U));
  if (words.size() > UINT32_MAX) throw InputError("the model's category sets are too large");
  words[position] = bits;
  for (const int32_t code : codes) set_bit(&words[position + 1], code);
  return bits_as<float>(static_cast<uint32_t>(position));
}

}  // namespace hornbeam
