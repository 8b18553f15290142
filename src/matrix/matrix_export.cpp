#include "matrix/matrix_export.h"

#include <algorithm>

#include "ingest/take_rows.h"

namespace hornbeam {
namespace {

// Bounds the temporary copies of dense rows.
int64_t rows_per_step(const MatrixContent& content) {
  constexpr int64_t kValues = int64_t{1} << 22;
  constexpr int64_t kSparseRows = int64_t{1} << 16;
  return content.sparse ? kSparseRows : ceil_div<int64_t>(kValues, content.schema.columns + 1);
}

Table values_of_rows(const MatrixContent& content, std::span<const int64_t> rows, int threads) {
  const Table& stored = std::get<Table>(content.rows);
  const Table table = move_copied_table(stored, host_memory());
  const auto for_each_batch = [&](const std::function<void(const Batch&)>& visit) {
    const auto step = static_cast<size_t>(rows_per_step(content));
    for (size_t first = 0; first < rows.size(); first += step) {
      HostRows part;
      {
        const BudgetScope scope(content.paging.budget);
        part = present_values(table, rows.subspan(first, std::min(step, rows.size() - first)));
      }
      visit(content.sparse ? part.view() : dense_batch_of(part, content.schema.columns));
    }
  };
  return copy_table(*make_backend(device_of(stored), threads),
                    {content.schema, std::ssize(rows), for_each_batch});
}

}  // namespace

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

HostRows present_values(const MatrixContent& content) {
  const BudgetScope scope(content.paging.budget);
  return present_values(content.rows);
}

int64_t count_present_values(const MatrixContent& content) {
  const BudgetScope scope(content.paging.budget);
  return count_present_values(content.rows);
}

std::unique_ptr<Matrix> slice_rows(const MatrixContent& content, std::span<const int64_t> rows,
                                   const Environment& environment) {
  for (const int64_t row : rows) {
    if (row < 0 || row >= content.fields.rows()) {
      throw InputError("row ", row, " is outside the matrix's ", content.fields.rows(), " rows");
    }
  }
  MatrixContent part{content.schema, content.sparse, Table(), MatrixFields()};
  part.by_column = content.by_column;
  if (content.has_raw_values()) part.rows = values_of_rows(content, rows, environment.threads);
  const BudgetScope scope(content.paging.budget);
  if (const auto* pages = std::get_if<BinnedMatrix>(&content.rows)) {
    part.rows = take_rows(*pages, rows, environment.page_rows, Threads(environment.threads));
  }
  part.fields = content.fields.of_rows(rows);
  return std::make_unique<Matrix>(std::move(part));
}

QuantileCuts quantile_cuts(const Binning& binning) {
  QuantileCuts cuts;
  for (int32_t column = 0; column < binning.data_columns; ++column) {
    const std::span<const float> edges = binning.edges_by_number(column);
    const int32_t place = binning.place_of(column);
    if (place < binning.schema.columns && binning.columns[place].categorical) {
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
