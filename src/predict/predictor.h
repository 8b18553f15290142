#pragma once

#include <variant>

#include "compute/backend.h"
#include "compute/packed_forest.h"
#include "data/page.h"
#include "data/table.h"

namespace hornbeam {

// Raw batches may lie anywhere; pages lie on the back end's device, or in a file. A binned
// value reads as the smallest value of its bin. Columns past the end of sparse rows are missing.
using Rows = std::variant<const Table*, const BinnedMatrix*>;

struct TreeRange {
  int32_t first;
  int32_t end;
};

// Adds the trees' leaf values, tree by tree, to `margins`: planes in the back end's memory.
void add_trees(Backend& backend, const PackedForest& forest, TreeRange trees, Rows rows,
               float* margins);

// Writes the number of the leaf that each row reaches, one plane per tree.
void find_leaves(Backend& backend, const PackedForest& forest, TreeRange trees, Rows rows,
                 float* leaves);

}  // namespace hornbeam
