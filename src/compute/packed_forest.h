#pragma once

#include <span>

#include "base/memory.h"
#include "math/routing.h"
#include "model/tree.h"

namespace hornbeam {

struct WeightedTree {
  const Tree* tree;  // reads the data's columns and codes: see tree_for_data
  int32_t output;    // the first output that it adds to
  float weight = 1;
};

// Trees laid out for prediction in one device's memory. Immutable, so threads may share it.
class PackedForest {
 public:
  PackedForest(Memory& memory, std::span<const WeightedTree> trees);

  int32_t size() const { return static_cast<int32_t>(trees_.size()); }

  // The data's columns that the trees read, ascending. Nodes name a column by its position here;
  // -1 stands for a column that the data lacks.
  const std::vector<int32_t>& used_columns() const { return used_columns_; }

  // All trees, or those from `first` up to `end`.
  ForestView view() const { return view(0, size()); }
  ForestView view(int32_t first, int32_t end) const;

 private:
  Buffer<PackedTree> trees_;
  Buffer<PackedNode> nodes_;
  Buffer<float> leaf_values_;
  Buffer<int32_t> node_numbers_;
  Buffer<uint32_t> category_words_;
  std::vector<int32_t> used_columns_;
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

}  // namespace hornbeam
