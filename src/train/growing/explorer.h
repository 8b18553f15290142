#pragma once

#include <vector>

#include "compute/tree_builder.h"
#include "train/growing/column_sampler.h"
#include "train/growing/column_split.h"
#include "train/growing/tree_state.h"

namespace hornbeam {

// Finds the best splits of nodes, in waves. A node's split depends only on the path to it, so which
// nodes share a wave, and whether some are explored in vain, changes the speed but not the tree.
// In a symmetric tree each wave is a level.
class Explorer {
 public:
  // `by_column` is null unless other ranks hold some of the columns.
  Explorer(const Context& context, const Params& params, bool has_rows, TreeState& state,
           TreeBuilder& builder, ColumnSampler& columns, ColumnSplit* by_column);

  // Searches the root of a tree that the builder has started, and perhaps more.
  void start(RandomKey root_key);

  // Whether the children of a node that has a split may split in their turn.
  bool allows_grandchildren(int32_t node) const;

  // -1 if the node has not been expanded.
  int32_t left_child(int32_t node) const { return nodes_[node].left; }

  // Expands `node`, along with others that are likely to be needed if up to `splits_left` more
  // splits are made.
  void expand(int32_t node, int64_t splits_left);

 private:
  struct Node {
    RandomKey key;
    int32_t depth = 0;
    int32_t left = -1;
    int32_t slot = -1;    // while it waits; -1 if its histogram had to make room
    double priority = 0;  // the lowest gain on its path, which decides when it is expanded
  };

  bool discards_histograms(int32_t node) const {
    return !symmetric_ && !allows_grandchildren(node);
  }
  void queue_whole_levels();
  int64_t promising_nodes(int64_t splits_left) const;
  Expansion open(int32_t parent, int32_t slot, int32_t second_slot);
  std::vector<int32_t> free_slots(size_t wave_size);
  // `level` is the children's depth if the wave is a whole level, otherwise -1.
  void run(const std::vector<Expansion>& wave, int32_t level);
  const Expansion* upload(const std::vector<Expansion>& wave, int32_t level);
  const uint32_t* upload_column_masks(const std::vector<Expansion>& wave, int32_t words);
  void read_results(int32_t first_node);

  Context context_;
  int32_t max_depth_;
  bool limits_leaves_;
  bool by_gain_;
  bool symmetric_;
  bool has_rows_;
  TreeState& state_;
  TreeBuilder& builder_;
  ColumnSampler& columns_;
  ColumnSplit* by_column_;
  std::vector<Node> nodes_;
  std::vector<int32_t> waiting_;  // nodes that could be expanded and have not been
  // The priority of the latest node that this tree, and the tree before, had to wait for.
  double last_needed_ = 0;
  double last_needed_before_ = 0;
  std::vector<Buffer<Expansion>> levels_;
  Buffer<Expansion> expansions_;
  Buffer<uint32_t> column_masks_;
};

}  // namespace hornbeam
