#include "data/column.h"

#include <algorithm>
#include <numeric>

#include "base/caller.h"
#include "data/categories.h"

namespace hornbeam {
namespace {

using Owners = std::vector<std::shared_ptr<const void>>;

// Points each chunk at a table that turns its codes into those of the dictionary returned.
Categories unify_dictionaries(const Column& column, std::vector<ColumnChunk>& chunks,
                              Owners& owners) {
  std::vector<const Categories*> parts;
  for (const ColumnChunk& chunk : chunks) {
    const Categories* dictionary = chunk.dictionary.get();
    if (dictionary != nullptr && (parts.empty() || parts.back() != dictionary)) {
      parts.push_back(dictionary);
    }
  }
  if (parts.empty()) return {};
  Categories unified = merge_categories(parts, column.describe());
  if (column.sorts_categories || has_repeated_values(unified)) {
    unified = sorted_categories(parts, column.describe());
  }
  unified.is_improvised = column.sorts_categories;
  if (unified.size() > kMostCategories) {
    throw InputError(column.describe(), " has ", unified.size(), " categories; the limit is ",
                     kMostCategories);
  }

  const Categories* dictionary = nullptr;
  std::shared_ptr<std::vector<int32_t>> codes;
  for (ColumnChunk& chunk : chunks) {
    if (chunk.dictionary.get() != dictionary) {
      dictionary = chunk.dictionary.get();
      codes = std::make_shared<std::vector<int32_t>>(dictionary->size());
      if (*dictionary == unified) {
        std::iota(codes->begin(), codes->end(), 0);
      } else {
        *codes = codes_in_sorted(unified, *dictionary);
      }
      if (codes->empty()) codes->push_back(-1);  // a null table would mean "not coded"
      owners.push_back(codes);
    }
    chunk.view.recode = codes->data();
    chunk.view.recode_size = static_cast<int32_t>(codes->size());
  }
  return unified;
}

bool is_blank(const ColumnChunk& chunk) {
  for (int64_t row = 0; row < chunk.rows; ++row) {
    if (!is_missing(chunk.view.at(row))) return false;
  }
  return true;
}

// Each batch's first row, then `rows`.
std::vector<int64_t> batch_starts(std::span<const Column> columns, int64_t rows) {
  std::vector<int64_t> starts{0, rows};
  for (const Column& column : columns) {
    int64_t end = 0;
    for (const ColumnChunk& chunk : column.chunks) starts.push_back(end += chunk.rows);
    if (end != rows) {
      throw InputError(column.describe(), " has ", end, " rows, but the table has ", rows);
    }
    if (rows > 0 && column.memory != columns.front().memory) {
      throw InputError(column.describe(), " is on another device than ",
                       columns.front().describe());
    }
  }
  std::ranges::sort(starts);
  starts.erase(std::unique(starts.begin(), starts.end()), starts.end());
  return starts;
}

void append_views(std::span<const ColumnChunk> chunks, std::vector<Batch>& batches) {
  auto batch = batches.begin();
  for (const ColumnChunk& chunk : chunks) {
    for (int64_t row = 0; row < chunk.rows; row += batch->rows, ++batch) {
      batch->columns.push_back(chunk.view.from_row(row));
    }
  }
}

}  // namespace

const char* schema_type_of(ValueType type) {
  return type == ValueType::kFloat32 || type == ValueType::kFloat64 ? "float" : "int";
}

Table assemble_table(std::span<const Column> columns, int64_t rows, float missing) {
  const auto owners = std::make_shared<Owners>();
  Memory* memory = columns.empty() ? &host_memory() : columns.front().memory;
  const std::vector<int64_t> starts = batch_starts(columns, rows);
  Table table;
  for (size_t index = 1; index < starts.size(); ++index) {
    table.batches.push_back(
        {.memory = memory, .rows = starts[index] - starts[index - 1], .owners = {owners}});
  }

  Schema& schema = table.schema;
  schema.columns = static_cast<int32_t>(columns.size());
  for (const Column& column : columns) {
    poll_interrupt();
    std::vector<ColumnChunk> chunks = column.chunks;
    for (ColumnChunk& chunk : chunks) {
      if (chunk.dictionary == nullptr) chunk.view.missing = missing;
    }
    schema.names.push_back(column.name);
    schema.types.push_back(column.type);
    schema.categories.push_back(unify_dictionaries(column, chunks, *owners));
    schema.blank.push_back(memory->is_host() && schema.categories.back().size() == 0 &&
                           std::ranges::all_of(chunks, is_blank));
    owners->insert(owners->end(), column.owners.begin(), column.owners.end());
    append_views(chunks, table.batches);
  }
  if (std::ranges::count(schema.types, "c") == 0) schema.categories.clear();
  if (std::count(schema.blank.begin(), schema.blank.end(), true) == 0) schema.blank.clear();
  return table;
}

}  // namespace hornbeam
