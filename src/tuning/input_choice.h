#pragma once

#include "data/table.h"
#include "params/params.h"

namespace hornbeam {

// The numeric columns in which float32 is coarser than the bins, with an edge at each of their
// values. A `portable` model gets none, and a warning instead. The table is not in a file.
std::vector<RankedColumn> choose_ranked_columns(const Table& table, const Params& params,
                                                bool portable, int threads,
                                                std::span<const int32_t> time_columns = {});

// Leaves in `time_columns` those that can have calendar parts, which one with edges cannot.
void keep_those_with_calendars(const Table& table, const InputRules& rules,
                               std::vector<int32_t>& time_columns);

// Adds a rule to `ranked` for each in which float32 would move some time into the next hour.
void keep_hours(const Table& table, std::span<const int32_t> time_columns,
                std::vector<RankedColumn>& ranked);

// The marker under which to train on a table whose absent entries are zeros. It is 0 for data that
// is best left sparse, whose zeros then go their own way at each split; otherwise it is `given`.
std::optional<float> marker_for_training(const Table& table, const Params& params,
                                         std::optional<float> given);

// These remove what a model holds of its training data but never reads: the edges of ranked columns
// that no split or statistic lies at, and the categories of unused columns.
void drop_unused_edges(Model& model);
void drop_unused_categories(Model& model);

}  // namespace hornbeam
