#pragma once

#include "matrix/matrix.h"

namespace hornbeam {

// Gives one rank's content the columns, categories and feature weights that one process would have
// made of all ranks' rows, in the order of the whole data. Sparse rows may have fewer columns than
// others, and a rank without rows has no say. Values that the content holds follow the new schema;
// it is not binned. Collective, and data that cannot agree is an InputError on every rank.
void agree_on_columns(MatrixContent& content, const Environment& environment);

}  // namespace hornbeam
