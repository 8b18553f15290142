#pragma once

#include <vector>

#include "data/table.h"

namespace hornbeam {

// The numeric columns in which float32 makes a good share of the distinct values equal, as it does
// to large identifiers and timestamps. Judged from a few hundred rows, of dense host tables only.
std::vector<int32_t> columns_merged_by_float32(const Table& table);

}  // namespace hornbeam
