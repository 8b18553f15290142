#pragma once

#include <span>
#include <vector>

#include "backend/cpu/growing/page_lanes.h"

namespace hornbeam::cpu {

// Columns whose histograms are built in one sweep over the rows: those of one column block that the
// tree uses, or all the sparse ones.
struct ColumnSet {
  struct Part {
    size_t byte;           // within a row of the block
    int32_t first_cell;    // of its first column
    int32_t codes;         // or tuples
    const Bundle* bundle;  // null for a single column
  };

  Storage storage;
  int64_t place;       // the block's first lane or, for shorts, its offset
  int32_t stride;      // for shorts
  int32_t first_cell;  // from here to `end_cell` lie its cells, and perhaps others
  int32_t end_cell;
  int32_t cells;                 // its own
  std::vector<Part> parts;       // empty if sparse
  std::vector<int32_t> columns;  // the tree's; empty if sparse
};

std::vector<ColumnSet> column_sets(const Binning& binning, const LaneLayout& layout,
                                   std::span<const int32_t> tree_columns);

}  // namespace hornbeam::cpu
