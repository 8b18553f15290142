#pragma once

#include "compute/explain/records.h"
#include "compute/growth.h"
#include "compute/packed_forest.h"
#include "math/kernel_list.h"

// The array kernels for data that is split by column. Only the rank that holds a split's column
// knows which way a row goes there, so it marks the rows that go right, with a bit for each. Every
// rank then moves its rows by the marks of all ranks.
namespace hornbeam {

constexpr int64_t kRowsPerMarkByte = 8;

HB_PORTABLE int32_t mark_of(const uint8_t* marks, int64_t row) {
  return (marks[row / kRowsPerMarkByte] >> (row % kRowsPerMarkByte)) & 1;
}

// What happens to the rows of one node of a growing tree.
struct RowMove {
  int32_t to = 0;        // the node that they go to, or the left one of two
  bool divides = false;  // whether marked rows go to the node after that
  bool is_mine = false;  // whether this rank marks them, by the router
  Router router{};
};

// Runs over the bytes of `marks` that hold a page's rows. Neighbouring pages may share a byte.
struct MarkRightRows {
  static constexpr int64_t kGrain = 2048;

  const RowMove* moves;  // by node
  const int32_t* row_nodes;
  PageView page;
  int64_t first_row;
  uint8_t* marks;

  int64_t count() const {
    return ceil_div(first_row + page.rows, kRowsPerMarkByte) - first_row / kRowsPerMarkByte;
  }

  HB_PORTABLE void operator()(int64_t index) const {
    const int64_t byte = first_row / kRowsPerMarkByte + index;
    const int64_t end = lesser((byte + 1) * kRowsPerMarkByte, first_row + page.rows);
    uint32_t bits = marks[byte];
    for (int64_t row = greater(byte * kRowsPerMarkByte, first_row); row < end; ++row) {
      const RowMove& move = moves[row_nodes[row]];
      if (!move.is_mine) continue;
      const bool right = move.router.goes_right(page.code(row - first_row, move.router.column));
      bits |= static_cast<uint32_t>(right) << (row % kRowsPerMarkByte);
    }
    marks[byte] = static_cast<uint8_t>(bits);
  }
};

struct MoveRows {
  const RowMove* moves;
  const uint8_t* marks;
  int32_t* row_nodes;

  HB_PORTABLE void operator()(int64_t row) const {
    const RowMove& move = moves[row_nodes[row]];
    row_nodes[row] = move.to + (mark_of(marks, row) & static_cast<int32_t>(move.divides));
  }
};

// Some rows on their way down some trained trees. Each tree has `padded_rows` positions and marks.
struct ForestWalk {
  ForestView forest;
  int64_t rows;
  int64_t padded_rows;  // a multiple of kRowsPerMarkByte
  int32_t* positions;   // among the tree's nodes
  uint8_t* marks;

  HB_PORTABLE const PackedNode* nodes_of(int64_t tree) const {
    return forest.nodes + forest.trees[tree].first_node;
  }

  // Where the row is once it has followed its mark.
  HB_PORTABLE int32_t next_position(int64_t tree, int64_t row) const {
    const int64_t at = tree * padded_rows + row;
    const PackedNode& node = nodes_of(tree)[positions[at]];
    return positions[at] + (node.is_leaf() ? 0 : node.to_left + mark_of(marks, at));
  }
};

// Takes the rows a level down, unless they are starting, and marks them for the next. Runs over the
// bytes of the marks.
struct WalkOneLevel {
  static constexpr int64_t kGrain = 2048;

  ForestWalk walk;
  bool starts;
  const int32_t* own_index;  // among `values`, of each of the forest's columns; -1 for others'
  Tiled<float> values;       // of kExplainedLanes lanes

  HB_PORTABLE void operator()(int64_t byte) const {
    const int64_t tree = byte * kRowsPerMarkByte / walk.padded_rows;
    const int64_t first = byte * kRowsPerMarkByte - tree * walk.padded_rows;
    const float* first_values = values.of(first);
    uint32_t bits = 0;
    for (int64_t lane = 0; lane < lesser(kRowsPerMarkByte, walk.rows - first); ++lane) {
      int32_t& position = walk.positions[byte * kRowsPerMarkByte + lane];
      if (!starts) position = walk.next_position(tree, first + lane);
      const PackedNode& node = walk.nodes_of(tree)[position];
      if (node.is_leaf() || own_index[node.column] < 0) continue;
      const float value = first_values[own_index[node.column] * values.lanes + lane];
      bits |= static_cast<uint32_t>(node.goes_right(value, walk.forest.category_words)) << lane;
    }
    walk.marks[byte] = static_cast<uint8_t>(bits);
  }
};

// Takes each row down its last level, and writes the pass's result.
struct FinishWalk {
  static constexpr int64_t kGrain = 1024;

  ForestWalk walk;
  ForestPass pass;

  HB_PORTABLE void operator()(int64_t row) const {
    for (int32_t tree = 0; tree < walk.forest.tree_count; ++tree) {
      pass.record(walk.forest, tree, row, walk.next_position(tree, row));
    }
  }
};

using ColumnSplitKernels = KernelList<MarkRightRows, MoveRows, WalkOneLevel, FinishWalk>;

}  // namespace hornbeam
