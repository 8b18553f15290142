#pragma once

#include <span>

#include "compute/backend.h"
#include "data/page.h"
#include "ingest/row_source.h"

namespace hornbeam {

// A float32 copy in the back end's memory, which owns its values. Sparse rows stay sparse.
Table copy_table(Backend& backend, const RowSource& source);

// A dense table's values as planes in the back end's memory, NaN where missing.
Buffer<float> copy_to_planes(Backend& backend, const Table& table);

// A table from copy_table, copied to `memory` unless it lies there already.
Table move_copied_table(const Table& table, Memory& memory);

// Present values on the host, as compressed sparse rows.
struct HostRows {
  std::vector<int64_t> row_starts{0};
  std::vector<int32_t> columns;
  std::vector<float> values;
};

// The given rows, in the given order, of a table on the host.
HostRows present_values(const Table& table, std::span<const int64_t> rows);

// All rows, each value being the smallest of its bin.
HostRows present_values(const BinnedMatrix& matrix);

}  // namespace hornbeam
