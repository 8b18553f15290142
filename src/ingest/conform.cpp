#include "ingest/conform.h"

#include <limits>
#include <map>
#include <type_traits>
#include <utility>

#include "base/caller.h"
#include "compute/staging.h"

namespace hornbeam {
namespace {

using Owners = std::vector<std::shared_ptr<const void>>;

std::vector<Batch> converted(std::vector<Batch> batches, BatchStep step) {
  const auto shared = std::make_shared<const BatchStep>(std::move(step));
  for (Batch& batch : batches) {
    if (batch.rows == 0) continue;
    batch = stepped_batch(std::move(batch),
                          [shared](Batch loaded) { return (*shared)(std::move(loaded)); });
    poll_interrupt();
  }
  return batches;
}

// NaN for a missing value or an unknown category. The view is on the host.
float code_at(const ColumnView& view, int64_t row, const KnownSchema& known, ValueColumn column) {
  if (is_missing(view.at(row))) return missing_value();
  const GivenNumber number = with_type(view.values.type, [&]<class T>(T) {
    GivenNumber given{view.values.at<Number>(row)};
    if (std::is_floating_point_v<T>) given.digits = std::numeric_limits<T>::digits;
    return given;
  });
  const int32_t code = known.code_of(column, number);
  return code < 0 ? missing_value() : static_cast<float>(code);
}

using ValueColumns = std::map<int32_t, ValueColumn>;  // by position in the data

Batch with_coded_columns(Batch batch, const KnownSchema& known, const ValueColumns& columns) {
  for (const auto& [position, column] : columns) {
    const Batch values =
        batch_on(host_memory(), {batch.memory, batch.rows, {batch.columns[position]}});
    const Buffer<float> codes(host_memory(), batch.rows);
    for (int64_t row = 0; row < batch.rows; ++row) {
      codes.data()[row] = code_at(values.columns[0], row, known, column);
    }
    const Buffer<float> placed = codes.on(*batch.memory);
    batch.columns[position] = {{placed.data(), sizeof(float)}};
    batch.owners.push_back(placed.owner());
  }
  return batch;
}

Batch with_coded_entries(const Batch& batch, const KnownSchema& known,
                         const ValueColumns& columns) {
  Batch result = batch_on(host_memory(), batch);
  const SparseView given = result.sparse.value();
  const auto [first, end] = entry_span(result);
  const Buffer<int64_t> starts(host_memory(), batch.rows + 1);
  const Buffer<float> values(host_memory(), end - first);
  for (int64_t row = 0; row <= batch.rows; ++row)
    starts.data()[row] = given.row_starts[row] - first;
  for (int64_t entry = first; entry < end; ++entry) {
    const auto column = columns.find(given.columns[entry]);
    values.data()[entry - first] = column == columns.end()
                                       ? given.entries.at(entry)
                                       : code_at(given.entries, entry, known, column->second);
  }
  result.sparse = {starts.data(), given.columns + first, {{values.data(), sizeof(float)}}};
  result.owners.insert(result.owners.end(), {starts.owner(), values.owner()});
  return batch_on(*batch.memory, result);
}

ColumnView absent_column(Memory& memory, Owners& owners) {
  const float missing = missing_value();
  const auto cell = Buffer<float>::from_host(memory, {&missing, 1});
  owners.push_back(cell.owner());
  return {.values = {.data = cell.data()}};
}

// Batches that shared a recode table share the new one.
void rearrange(std::span<Batch> batches, const SchemaMatch& match) {
  std::map<std::pair<int32_t, const int32_t*>, std::shared_ptr<const std::vector<int32_t>>> tables;
  for (Batch& batch : batches) {
    const std::vector<ColumnView> given = std::exchange(batch.columns, {});
    batch.columns.reserve(match.size());
    for (int32_t column = 0; column < match.size(); ++column) {
      const int32_t position = match.position_of(column);
      ColumnView& view = batch.columns.emplace_back(
          position < 0 ? absent_column(*batch.memory, batch.owners) : given[position]);
      if (match.codes_of(column).empty()) continue;
      auto& table = tables[{column, view.recode}];
      if (table == nullptr) {
        table = std::make_shared<const std::vector<int32_t>>(
            composed_codes(view, match.known_codes[column]));
      }
      view.recode = table->data();
      view.recode_size = static_cast<int32_t>(table->size());
      batch.owners.push_back(table);
    }
  }
}

// Sparse entries carry their own column numbers and share one view, so neither can be changed.
void check_sparse_match(const Schema& given, const Schema& known, const SchemaMatch& match) {
  if (given.columns > known.columns) {
    throw InputError("the sparse data has ", given.columns, " columns, but ", known.columns,
                     " are expected");
  }
  for (int32_t column = 0; column < std::ssize(match.columns); ++column) {
    if (match.columns[column] == column) continue;
    throw InputError("the sparse data has ", known.describe(column), " at position ",
                     match.columns[column], ", but it is expected at position ", column);
  }
  for (int32_t column = 0; column < std::ssize(match.known_codes); ++column) {
    if (match.known_codes[column].empty()) continue;
    throw InputError("the sparse data has other category codes for ", known.describe(column),
                     " than are expected");
  }
}

}  // namespace

std::vector<Batch> with_known_codes(std::vector<Batch> batches, const KnownSchema& known,
                                    const SchemaMatch& match) {
  if (match.by_value.empty()) return batches;
  ValueColumns columns;
  for (const ValueColumn column : match.by_value) {
    columns.emplace(match.position_of(column.column), column);
  }
  return converted(std::move(batches), [known, columns](Batch batch) {
    return batch.sparse ? with_coded_entries(batch, known, columns)
                        : with_coded_columns(std::move(batch), known, columns);
  });
}

std::vector<Batch> conformed_batches(std::vector<Batch> batches, const Schema& given,
                                     const KnownSchema& known, MatchRules rules) {
  SchemaMatch match = match_schema(known, given, rules);
  batches = with_known_codes(std::move(batches), known, match);
  if (batches.empty() || (match.is_identity() && given.columns == known->columns)) return batches;
  if (batches.front().sparse) {
    check_sparse_match(given, *known, match);
    return batches;
  }
  if (!batches.front().backing) {
    rearrange(batches, match);
    return batches;
  }
  return converted(std::move(batches), [match = std::move(match)](Batch batch) {
    rearrange({&batch, 1}, match);
    return batch;
  });
}

Table conform(const Table& table, const Schema& known, MatchRules rules) {
  // Batches in a file need the schema for as long as they live.
  const KnownSchema indexed =
      table.is_in_file() ? KnownSchema(known) : KnownSchema::borrowing(known);
  return {known, conformed_batches(table.batches, table.schema, indexed, rules)};
}

std::vector<float> coded_row(const ColumnView& across, int64_t columns, const KnownSchema& known) {
  std::vector<float> row(columns);
  for (int64_t column = 0; column < columns; ++column) row[column] = across.at(column);
  if (known->categories.empty() || columns != known->columns) return row;
  for (const ValueColumn column : match_schema(known, {known->columns}).by_value) {
    row[column.column] = code_at(across, column.column, known, column);
  }
  return row;
}

}  // namespace hornbeam
