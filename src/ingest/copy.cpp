#include "ingest/copy.h"

#include <algorithm>

#include "base/caller.h"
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
  backend.arrays().run(AddOffset{batch.sparse->row_starts, row_starts.data(), -first},
                       row_starts.size());
  memory.copy(columns.data(), batch.sparse->columns + first, columns.bytes());
  const Batch entries{&memory, end, {batch.sparse->entries}};
  backend.copy_columns(entries.slice(first, end - first), values.data(), values.size());
  const SparseView view{row_starts.data(), columns.data(), {{values.data(), sizeof(float)}}};
  return {&memory, batch.rows, {}, view, {row_starts.owner(), columns.owner(), values.owner()}};
}

Batch view_planes(const Buffer<float>& planes, int64_t rows, int32_t columns) {
  Batch batch = dense_batch(planes.memory(), {planes.data(), sizeof(float)}, rows, columns,
                            rows * static_cast<int64_t>(sizeof(float)), missing_value());
  batch.owners.push_back(planes.owner());
  return batch;
}

void append(HostRows& rows, int32_t column, float value) {
  if (is_missing(value)) return;
  rows.columns.push_back(column);
  rows.values.push_back(value);
}

void end_row(HostRows& rows) {
  if (rows.row_starts.size() % 1024 == 0) poll_interrupt();
  rows.row_starts.push_back(std::ssize(rows.values));
}

}  // namespace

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
  Table moved{table.schema};
  for (const Batch& batch : table.batches) moved.batches.push_back(batch_on(memory, batch));
  return moved;
}

HostRows present_values(const Table& table, std::span<const int64_t> rows) {
  std::vector<int64_t> ends;
  ends.reserve(table.batches.size());
  for (const Batch& batch : table.batches) {
    ends.push_back((ends.empty() ? 0 : ends.back()) + batch.rows);
  }
  HostRows present;
  for (const int64_t table_row : rows) {
    const auto end = std::upper_bound(ends.begin(), ends.end(), table_row);
    if (table_row < 0 || end == ends.end()) {
      throw InputError("row ", table_row, " is not among the ", table.rows(), " rows");
    }
    const Batch& batch = table.batches[end - ends.begin()];
    const int64_t row = table_row - (*end - batch.rows);
    if (const auto& sparse = batch.sparse) {
      for (int64_t entry = sparse->row_starts[row]; entry < sparse->row_starts[row + 1]; ++entry) {
        append(present, sparse->columns[entry], sparse->entries.at(entry));
      }
    }
    for (int32_t column = 0; column < std::ssize(batch.columns); ++column) {
      append(present, column, batch.columns[column].at(row));
    }
    end_row(present);
  }
  return present;
}

HostRows present_values(const BinnedMatrix& matrix) {
  const Binning& binning = *matrix.binning;
  HostRows present;
  std::vector<std::pair<int32_t, float>> entries;
  const BinnedMatrix on_host = matrix.on(host_memory());
  for (const Page& page : on_host.pages) {
    const PageView view = page.view();
    for (int64_t row = 0; row < page.rows; ++row) {
      entries.clear();
      for (const int32_t index : binning.dense_columns) {
        const BinnedColumn& column = binning.columns[index];
        entries.emplace_back(index, binning.edges[column.first_cell + view.code(row, column)]);
      }
      if (view.row_starts != nullptr) {
        for (int64_t entry = view.row_starts[row]; entry < view.row_starts[row + 1]; ++entry) {
          const uint32_t cell = view.cells[entry];
          entries.emplace_back(binning.column_of_sparse_cell(cell), binning.edges[cell]);
        }
      }
      std::sort(entries.begin(), entries.end());
      for (const auto& [column, value] : entries) append(present, column, value);
      end_row(present);
    }
  }
  return present;
}

}  // namespace hornbeam
