#pragma once

#include "fit/splitter.h"
#include "tuning/buckets.h"

// Signs that a column says which entity a row is of, such as a patient or a shop.
namespace hornbeam {

// Whether no category occurs in two groups, so that a new group has none of them.
bool stays_within_groups(const Levels& levels, std::span<const double> groups);

// The share of held-out rows whose category is not among their fold's training rows. Categories of
// only one row do not count, since they show trees what a new one looks like.
double new_share(const Levels& levels, std::span<const Fold> folds);

// Whether the column varies, but is constant within each group or, without groups, in long runs of
// rows. The table is dense, and lies on the host.
bool describes_entities(const Table& table, int32_t column, std::span<const double> groups);

}  // namespace hornbeam
