#pragma once

#include <vector>

#include "model/model.h"

namespace hornbeam {

// The rows of XGBoost's `trees_to_dataframe`, in its order, by column. A vector leaf has one row
// per target. An absent integer is -1 and an absent float is NaN.
struct NodeTable {
  std::vector<int32_t> tree;
  std::vector<int32_t> target;  // absent at the splits of a tree with vector leaves
  std::vector<int32_t> node;
  std::vector<int32_t> column;  // absent at leaves
  std::vector<double> split;    // absent at leaves, and at categorical and indicator splits
  std::vector<int32_t> yes;
  std::vector<int32_t> no;
  std::vector<int32_t> missing;
  std::vector<float> gain;  // at a leaf, its value
  std::vector<float> cover;
  std::vector<std::vector<int32_t>> categories;  // empty but at categorical splits
};

NodeTable node_table(const Model& model);

}  // namespace hornbeam
