#include "ingest/copy.h"

#include "compute/array_kernel.h"
#include "compute/staging.h"

namespace hornbeam {
namespace {

Batch copy_sparse(Backend& backend, const Batch& batch) {
  Memory& memory = backend.memory();
  const auto [first, end] = entry_span(batch);
  const Buffer<int64_t> row_starts(memory, batch.rows + 1);
  const Buffer<int32_t> columns(memory, end - first);
  const Buffer<float> values(memory, end - first);
  copy_sparse_rows(backend, batch, row_starts.data(), 0, columns.data(), values.data());
  const SparseView view{row_starts.data(), columns.data(), {{values.data(), sizeof(float)}}};
  return {&memory, batch.rows, {}, view, {row_starts.owner(), columns.owner(), values.owner()}};
}

}  // namespace

int64_t copy_sparse_rows(Backend& backend, const Batch& batch, int64_t* row_starts, int64_t entry,
                         int32_t* columns, float* values) {
  const auto [first, end] = entry_span(batch);
  const int64_t count = end - first;
  backend.arrays().run(AddOffset{batch.sparse->row_starts, row_starts, entry - first},
                       batch.rows + 1);
  backend.memory().copy(columns + entry, batch.sparse->columns + first, count * sizeof(int32_t));
  const Batch entries{&backend.memory(), end, {batch.sparse->entries}};
  backend.copy_columns(entries.slice(first, count), values + entry, count);
  return count;
}

int64_t copy_sparse_codes(Backend& backend, const SparseCodes& codes, int64_t* row_starts,
                          int64_t entry, uint32_t* cells) {
  backend.arrays().run(AddOffset{codes.row_starts.data(), row_starts, entry},
                       codes.row_starts.size());
  backend.memory().copy(cells + entry, codes.cells.data(), codes.cells.bytes());
  return codes.cells.size();
}

std::optional<int64_t> count_entries(const Table& table) {
  if (!table.is_sparse()) return std::nullopt;
  int64_t entries = 0;
  for (const Batch& batch : table.batches) {
    if (batch.backing) {
      entries += batch.backing->entries();
    } else if (batch.rows > 0) {
      const auto [first, end] = entry_span(batch);
      entries += end - first;
    }
  }
  return entries;
}

RowSource counted_rows_of(const Table& table) {
  RowSource rows = rows_of(table);
  rows.entries = count_entries(table);
  return rows;
}

Table copy_table(Backend& backend, const RowSource& source) {
  Table copy{source.schema};
  Buffer<float> planes;
  source.read(backend.memory(), [&](const Batch& batch, int64_t first_row) {
    if (batch.sparse) return copy.batches.push_back(copy_sparse(backend, batch));
    if (copy.batches.empty()) {
      planes = Buffer<float>(backend.memory(), source.rows * source.schema.columns);
      copy.batches.push_back(view_planes(planes, source.rows, source.schema.columns));
    }
    backend.copy_columns(batch, planes.data() + first_row, source.rows);
  });
  return copy;
}

Buffer<float> copy_to_planes(Backend& backend, const Table& table) {
  if (table.is_sparse()) throw InputError("expected a dense array, not a sparse matrix");
  const int64_t rows = table.rows();
  Buffer<float> planes(backend.memory(), rows * table.schema.columns);
  rows_of(table).read(backend.memory(), [&](const Batch& batch, int64_t first_row) {
    backend.copy_columns(batch, planes.data() + first_row, rows);
  });
  return planes;
}

Table move_copied_table(const Table& table, Memory& memory) {
  if (table.is_in_file()) return table;
  Table moved{table.schema};
  for (const Batch& batch : table.batches) moved.batches.push_back(batch_on(memory, batch));
  return moved;
}

}  // namespace hornbeam
