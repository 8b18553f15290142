#pragma once

#include <span>
#include <vector>

#include "comm/communicator.h"
#include "ingest/row_source.h"

// Lets work on hashed sparse data follow its entries, and not its number of columns.
namespace hornbeam {

// The columns that have an entry on some rank or are categorical, ascending. Empty unless leaving
// the others out is worth it, which it never is for dense rows. Collective.
std::vector<int32_t> occupied_columns(Communicator& group, const RowSource& source);

// These columns alone, numbered from 0. For sparse rows they ascend, and their entries are copied
// to the host. A source is borrowed, and a table is not in a file.
Schema schema_of_columns(const Schema& schema, std::span<const int32_t> columns);
RowSource with_only_columns(const RowSource& source, std::span<const int32_t> columns);
Table with_only_columns(const Table& table, std::span<const int32_t> columns);

}  // namespace hornbeam
