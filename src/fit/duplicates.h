#pragma once

#include <span>
#include <vector>

#include "fit/labels.h"
#include "matrix/matrix.h"

// Duplicate rows repeat one observation, as when a table is pasted in twice or a class is
// oversampled. A model that is validated on duplicates of its training rows is rewarded for
// memorising them. Rows that are equal by chance, as where a few columns have few values, are not
// duplicates: new rows will be like them too.
namespace hornbeam {

// For each row, the first row that it duplicates, or itself. The table lies on the host, and may
// mix dense and sparse batches. Duplicates agree in their labels, base margins and features, but
// for a column that only numbers the rows.
std::vector<int64_t> find_originals(const Table& table, const Labels& labels, int threads = 1);

// The same for a matrix, by its bins if it has no other values. Duplicates also agree in the bounds
// of their labels.
std::vector<int64_t> find_originals(const MatrixContent& content, int threads = 1);

// A hash of each row's features that does not depend on the other rows of the table, or on the
// codes of its categories. The `ignored` columns, which ascend, take no part.
std::vector<uint64_t> feature_hashes(const Table& table, std::span<const int32_t> ignored,
                                     int threads = 1);

// The columns that give each row a number or a name of its own, in ascending order.
std::vector<int32_t> identifier_columns(const Table& table);

}  // namespace hornbeam
