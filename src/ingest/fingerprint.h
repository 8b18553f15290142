#pragma once

#include "compute/arrays.h"
#include "data/table.h"

namespace hornbeam {

// A hash of a table that lies in the arrays' memory and starts at `first_row` of some data. The sum
// over the data's tables does not depend on where it was cut, or on their dictionaries' codes.
uint32_t fingerprint(Arrays& arrays, const Table& table, int64_t first_row);

}  // namespace hornbeam
