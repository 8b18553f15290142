#pragma once

#include "model/model.h"
#include "params/params.h"

// Sums, differences and ratios of columns, as parameters ask for them.
namespace hornbeam {

// Throws an InputError unless these are from 2 to `most` different numeric columns of the schema.
void check_combined_columns(std::span<const int32_t> sources, size_t most, const Schema& schema);

// Those of column_sums, column_differences and column_ratios, in that order. Throws an InputError
// if they do not suit the schema, or if a split on one would break a constraint.
std::vector<Derivation> combinations_in(const Params& params, const Schema& schema);

// Whether splits on a column that is derived from these keep the constraints.
bool constraints_allow(const Params& params, std::span<const int32_t> sources);

// Adds the derived `column` to each set of `widened` whose set in `params` holds all its sources.
void allow_interactions(const Params& params, std::span<const int32_t> sources, int32_t column,
                        Params& widened);

}  // namespace hornbeam
