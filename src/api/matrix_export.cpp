#include "api/matrix_export.h"

#include <algorithm>
#include <numeric>

namespace hornbeam {
namespace {

// Bounds the temporary copies of dense rows.
int64_t rows_per_step(const MatrixContent& content) {
  constexpr int64_t kValues = int64_t{1} << 22;
  constexpr int64_t kSparseRows = int64_t{1} << 16;
  return content.sparse ? kSparseRows : ceil_div<int64_t>(kValues, content.schema.columns + 1);
}

std::vector<int64_t> row_numbers(int64_t first, int64_t end) {
  std::vector<int64_t> rows(end - first);
  std::iota(rows.begin(), rows.end(), first);
  return rows;
}

Batch sparse_batch_of(const HostRows& rows) {
  const ColumnView entries{.values = {rows.values.data(), sizeof(float)}};
  return {.rows = std::ssize(rows.row_starts) - 1,
          .sparse = SparseView{rows.row_starts.data(), rows.columns.data(), entries}};
}

Batch dense_batch_of(const HostRows& rows, int32_t columns) {
  const int64_t count = std::ssize(rows.row_starts) - 1;
  const auto cells = std::make_shared<std::vector<float>>(count * columns, missing_value());
  for (int64_t row = 0; row < count; ++row) {
    for (int64_t entry = rows.row_starts[row]; entry < rows.row_starts[row + 1]; ++entry) {
      (*cells)[row * columns + rows.columns[entry]] = rows.values[entry];
    }
  }
  const ArrayView first_column{cells->data(), columns * int64_t{sizeof(float)}};
  Batch batch =
      dense_batch(host_memory(), first_column, count, columns, sizeof(float), missing_value());
  batch.owners.push_back(cells);
  return batch;
}

}  // namespace

HostRows present_values(const MatrixContent& content) {
  if (const auto* pages = std::get_if<BinnedMatrix>(&content.rows)) {
    return present_values(*pages);
  }
  return present_values(move_copied_table(std::get<Table>(content.rows), host_memory()),
                        row_numbers(0, content.fields.rows()));
}

int64_t count_present_values(const MatrixContent& content) {
  if (!content.has_raw_values()) return std::ssize(present_values(content).values);
  const Table table = move_copied_table(std::get<Table>(content.rows), host_memory());
  const int64_t rows = content.fields.rows();
  const int64_t step = rows_per_step(content);
  int64_t count = 0;
  for (int64_t first = 0; first < rows; first += step) {
    count +=
        present_values(table, row_numbers(first, std::min(rows, first + step))).row_starts.back();
  }
  return count;
}

std::unique_ptr<Matrix> slice_rows(const MatrixContent& content, std::span<const int64_t> rows,
                                   const Environment& environment) {
  const Table* stored = std::get_if<Table>(&content.rows);
  if (stored == nullptr) throw InputError("a QuantileDMatrix cannot be sliced: use a DMatrix");
  for (const int64_t row : rows) {
    if (row < 0 || row >= content.fields.rows()) {
      throw InputError("row ", row, " is outside the matrix's ", content.fields.rows(), " rows");
    }
  }
  const Table table = move_copied_table(*stored, host_memory());
  const auto for_each_batch = [&](const std::function<void(const Batch&)>& visit) {
    const auto step = static_cast<size_t>(rows_per_step(content));
    for (size_t first = 0; first < rows.size(); first += step) {
      const HostRows part =
          present_values(table, rows.subspan(first, std::min(step, rows.size() - first)));
      visit(content.sparse ? sparse_batch_of(part) : dense_batch_of(part, content.schema.columns));
    }
  };
  const std::unique_ptr<Backend> backend = make_backend(device_of(*stored), environment.threads);
  Table copy = copy_table(*backend, {content.schema, std::ssize(rows), for_each_batch});
  return std::make_unique<Matrix>(
      MatrixContent{content.schema, content.sparse, std::move(copy), content.fields.of_rows(rows)});
}

QuantileCuts quantile_cuts(const Binning& binning) {
  QuantileCuts cuts;
  for (int32_t column = 0; column < binning.schema.columns; ++column) {
    const std::span<const float> edges = binning.edges_of(column);
    if (binning.schema.is_categorical(column)) {
      for (size_t code = 0; code < edges.size(); ++code) {
        cuts.values.push_back(static_cast<float>(code));
      }
    } else {
      cuts.values.push_back(-float_infinity());
      if (!edges.empty()) cuts.values.insert(cuts.values.end(), edges.begin() + 1, edges.end());
      cuts.values.push_back(float_infinity());
    }
    cuts.column_starts.push_back(cuts.values.size());
  }
  return cuts;
}

}  // namespace hornbeam
