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

  // The data's columns that the trees read, ascending. Nodes name a column by its position here.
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

}  // namespace hornbeam
