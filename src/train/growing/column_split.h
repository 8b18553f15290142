#pragma once

#include <span>
#include <vector>

#include "compute/column_split_kernels.h"
#include "compute/tree_builder.h"
#include "train/growing/tree_state.h"

namespace hornbeam {

// Collective. The same pages, with a binning that has a place for every rank's columns. Those of
// other ranks have no bins, so nothing builds or searches them here. This rank's columns start at
// `first_column` of `all_columns`.
BinnedMatrix among_all_columns(Communicator& group, BinnedMatrix matrix, int32_t first_column,
                               int32_t all_columns);

// What the ranks tell each other to grow a tree on data that is split by column: their best splits,
// and which way rows go. It keeps the node of every row, by which the builder divides them. All
// calls but start_tree and add_leaf_values are collective.
class ColumnSplit {
 public:
  ColumnSplit(const Context& context, const BinnedMatrix& matrix, TreeState& state,
              TreeBuilder& builder);

  // Puts all rows in node 0, and returns TreeStart::row_nodes.
  const int32_t* start_tree();

  // Gives nodes that have just been fetched the best of all ranks' splits. Throws an InputError if
  // the ranks' gradients differ.
  void share_splits(int32_t first, int32_t end);

  // Moves the rows of the wave's parents to the children.
  void divide(std::span<const Expansion> wave);

  // Moves the rows to the leaves of the finished tree, by its own numbers.
  void finish_tree(std::span<const FinishedNode> nodes);

  // Follows finish_tree. Otherwise as TreeBuilder's.
  void add_leaf_values(const FinishedTree& finished, float* margins) const;

 private:
  std::vector<std::byte> offers_for(int32_t first, int32_t end) const;
  void take_better(std::span<const std::byte> offers, int32_t first, int32_t end) const;
  RowMove division_of(int32_t node, int32_t left) const;
  void move_rows(std::span<const RowMove> moves);

  Context context_;
  std::shared_ptr<const Binning> binning_;
  TreeState& state_;
  TreeBuilder& builder_;
  int32_t node_count_ = 0;
  Buffer<int32_t> row_nodes_;
  Buffer<int64_t> marks_;
  Buffer<RowMove> moves_;
};

}  // namespace hornbeam
