#pragma once

#include <span>
#include <utility>
#include <variant>

#include "compute/backend.h"
#include "compute/packed_forest.h"
#include "data/row_fields.h"
#include "ingest/copy.h"
#include "model/schema_match.h"

namespace hornbeam {

class ColumnWalker;  // predict/column_walker.h

// Raw batches may lie anywhere; pages lie on the back end's device, or in a file. A binned
// value reads as the smallest value of its bin. Columns past the end of sparse rows are missing.
using Rows = std::variant<const Table*, const BinnedMatrix*>;

struct TreeRange {
  int32_t first;
  int32_t end;
};

// The first round and the one after the last, for which an `end` of 0 stands. Throws an InputError
// unless both are within a model with these Model::round_starts.
std::pair<int32_t, int32_t> checked_rounds(std::span<const int32_t> round_starts, int32_t first,
                                           int32_t end);

// Sends all the rows through the pass's trees. Its planes are as long as the rows are many. Here
// and below, a `walker` means that other ranks hold some of the columns, and makes the call
// collective.
void run_pass(Backend& backend, ForestPass pass, Rows rows, const ColumnWalker* walker = nullptr);

// Adds the trees' leaf values, tree by tree, to `margins`: planes in the back end's memory.
void add_trees(Backend& backend, const PackedForest& forest, TreeRange trees, Rows rows,
               float* margins, const ColumnWalker* walker = nullptr);

// Writes the number of the leaf that each row reaches, one plane per tree.
void find_leaves(Backend& backend, const PackedForest& forest, TreeRange trees, Rows rows,
                 float* leaves, const ColumnWalker* walker = nullptr);

inline Rows borrow(const StoredRows& rows) {
  return std::visit([](const auto& stored) { return Rows(&stored); }, rows);
}

// Empty where the two sides agree, which spares copying the trees.
using Translation = std::optional<SchemaMatch>;

Translation translation_of(SchemaMatch match);

// The model's trees with these numbers, or all from `first` on, reading the data's columns.
PackedForest pack_trees(Memory& memory, const Model& model, const Translation& to_data,
                        std::span<const int32_t> numbers);
PackedForest pack_trees(Memory& memory, const Model& model, const Translation& to_data,
                        int32_t first = 0);

// Throws an InputError unless there is a column for each output.
void check_base_margin_columns(int32_t columns, int64_t outputs);

// Sets `margins`, a plane per output, to the rows' base margins or else to the intercept.
void start_margins(Arrays& arrays, std::span<const float> intercept, const RowFields& fields,
                   float* margins);

}  // namespace hornbeam
