#pragma once

#include <optional>

#include "compute/backend.h"
#include "ingest/row_source.h"

namespace hornbeam {

// Rows that own their values: a table from copy_table, or pages. Copies share the values.
using StoredRows = std::variant<Table, BinnedMatrix>;

// A float32 copy in the back end's memory, which owns its values. Sparse rows stay sparse.
Table copy_table(Backend& backend, const RowSource& source);

// Append sparse rows to arrays that already hold `entry` entries, writing the rows' starts and
// their end to `row_starts`. Both return how many entries they added.
int64_t copy_sparse_rows(Backend& backend, const Batch& batch, int64_t* row_starts, int64_t entry,
                         int32_t* columns, float* values);
int64_t copy_sparse_codes(Backend& backend, const SparseCodes& codes, int64_t* row_starts,
                          int64_t entry, uint32_t* cells);

// Absent unless the table is sparse.
std::optional<int64_t> count_entries(const Table& table);

// rows_of(table), with its entries counted.
RowSource counted_rows_of(const Table& table);

// A dense table's values as planes in the back end's memory, NaN where missing.
Buffer<float> copy_to_planes(Backend& backend, const Table& table);

// A table from copy_table, copied to `memory` unless it lies there already, or in a file.
Table move_copied_table(const Table& table, Memory& memory);

}  // namespace hornbeam
