#pragma once

#include <span>
#include <vector>

#include "backend/cpu/machine.h"
#include "compute/explain/records.h"

namespace hornbeam::cpu {

// Adds exactly what walk_by_background would, for the walks where a table for each leaf is quicker
// than visiting every pair of a row and a background row. Returns the other walks.
std::vector<Walk> add_by_background_tables(const Machine& machine, const ExplainPass& pass,
                                           std::span<const Walk> walks);

}  // namespace hornbeam::cpu
