#pragma once

#include <vector>

#include "compute/tree_builder.h"
#include "model/tree.h"
#include "train/growing/tree_state.h"

namespace hornbeam {

// Writes explored nodes into a model's tree, one split at a time.
class TreeWriter {
 public:
  // Starts with the root as a leaf.
  TreeWriter(const TreeState& state, float learning_rate);

  // -1 for a node whose parent was not expanded.
  int32_t growth_node(int32_t node) const { return finished_[node].growth; }

  // Gives a leaf the split of its growth node, and returns its left child. `left_growth` is that
  // child's growth node, or -1.
  int32_t split(int32_t node, int32_t left_growth);

  // Valid until the tree is taken, or more nodes are explored.
  FinishedTree finish();

  Tree take() { return std::move(tree_); }

 private:
  // state_of(plane) gives the leaf's sum and bounds. In a symmetric tree, a leaf that is too light
  // takes the weight of the growth node `parent`. Returns the leaf's score.
  template <class StateOf>
  double add_leaf(int32_t growth, int32_t parent, StateOf state_of);

  const TreeState& state_;
  float learning_rate_;
  Tree tree_;
  std::vector<FinishedNode> finished_;
  std::vector<double> scores_;
};

}  // namespace hornbeam
