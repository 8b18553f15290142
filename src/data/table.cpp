#include "data/table.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <utility>

#include "base/budget.h"
#include "base/caller.h"
#include "base/threads.h"
#include "data/categories.h"

namespace hornbeam {
namespace {

using Owners = std::vector<std::shared_ptr<const void>>;

// Makes views give a known schema's codes. Batches that shared a recode table share the new one.
class Recoder {
 public:
  explicit Recoder(const std::vector<int32_t>& known_codes) : known_codes_(known_codes) {}

  void apply(ColumnView& view, Owners& owners) {
    if (known_codes_.empty()) return;
    auto& table = tables_[view.recode];
    if (table == nullptr) {
      table = std::make_shared<const std::vector<int32_t>>(composed_codes(view, known_codes_));
    }
    view.recode = table->data();
    view.recode_size = static_cast<int32_t>(table->size());
    owners.push_back(table);
  }

 private:
  const std::vector<int32_t>& known_codes_;
  std::map<const int32_t*, std::shared_ptr<const std::vector<int32_t>>> tables_;
};

ColumnView absent_column(Memory& memory, Owners& owners) {
  const float missing = missing_value();
  const auto cell =
      std::make_shared<Buffer<float>>(Buffer<float>::from_host(memory, {&missing, 1}));
  owners.push_back(cell);
  return {.values = {.data = cell->data()}};
}

// Sparse entries carry their own column numbers and share one view, so neither can be changed.
void check_sparse_match(const Schema& given, const Schema& known, const SchemaMatch& match) {
  if (given.columns > known.columns) {
    throw InputError("the sparse data has ", given.columns, " columns, but ", known.columns,
                     " are expected");
  }
  for (int32_t column = 0; column < known.columns; ++column) {
    const int32_t position = match.columns[column];
    if (position >= 0 && position != column) {
      throw InputError("the sparse data has ", known.describe(column), " at position ", position,
                       ", but it is expected at position ", column);
    }
    if (!match.known_codes.empty() && !match.known_codes[column].empty()) {
      throw InputError("the sparse data has other category codes for ", known.describe(column),
                       " than are expected");
    }
  }
}

// Whether check_sparse_rows would pass these rows. Its long loop has no branches.
bool rows_are_sound(const SparseView& sparse, int64_t begin, int64_t end, int32_t columns,
                    int64_t entries) {
  const int64_t* starts = sparse.row_starts;
  const int32_t* numbers = sparse.columns;
  if (starts[begin] < 0 || starts[end] > entries) return false;
  if (!std::is_sorted(starts + begin, starts + end + 1)) return false;
  if (starts[end] - starts[begin] > INT32_MAX) return false;
  int32_t descents = 0;
  for (int64_t entry = starts[begin] + 1; entry < starts[end]; ++entry) {
    descents += numbers[entry] <= numbers[entry - 1] ? 1 : 0;
  }
  // Only a row's first entry may descend, so its first and last bound the others.
  for (int64_t row = begin; row < end; ++row) {
    const int64_t first = starts[row];
    if (first == starts[row + 1]) continue;
    if (numbers[first] < 0 || numbers[starts[row + 1] - 1] >= columns) return false;
    descents -= first > starts[begin] && numbers[first] <= numbers[first - 1] ? 1 : 0;
  }
  return descents == 0;
}

}  // namespace

Batch Batch::slice(int64_t first, int64_t count) const {
  Batch part = *this;
  part.rows = count;
  for (ColumnView& column : part.columns) column = column.from_row(first);
  if (part.sparse) part.sparse->row_starts += first;
  return part;
}

int64_t Table::rows() const {
  int64_t total = 0;
  for (const Batch& batch : batches) total += batch.rows;
  return total;
}

void Table::for_each_batch(const std::function<void(const Batch&)>& use) const {
  for (size_t number = 0; number < batches.size(); ++number) {
    if (!batches[number].backing) {
      use(batches[number]);
      continue;
    }
    const Batch loaded = batches[number].backing->load();
    batches[(number + 1) % batches.size()].backing->prefetch();
    use(loaded);
    end_step();
    poll_interrupt();
  }
}

Batch dense_batch(Memory& memory, ArrayView first_column, int64_t rows, int32_t columns,
                  int64_t column_stride, float missing) {
  Batch batch{.memory = &memory, .rows = rows};
  batch.columns.assign(columns, {.values = first_column, .missing = missing});
  for (int32_t column = 0; column < columns; ++column) {
    batch.columns[column].values.data = first_column.address(0) + column * column_stride;
  }
  return batch;
}

Batch view_planes(const Buffer<float>& planes, int64_t rows, int32_t columns) {
  Batch batch = dense_batch(planes.memory(), {planes.data(), sizeof(float)}, rows, columns,
                            rows * static_cast<int64_t>(sizeof(float)), missing_value());
  batch.owners.push_back(planes.owner());
  return batch;
}

std::vector<int32_t> composed_codes(const ColumnView& view, const std::vector<int32_t>& codes) {
  if (view.recode == nullptr) return codes;
  std::vector<int32_t> composed(view.recode, view.recode + view.recode_size);
  for (int32_t& code : composed) {
    code = code >= 0 && std::cmp_less(code, codes.size()) ? codes[code] : -1;
  }
  return composed;
}

void check_sparse_rows(const Batch& batch, int32_t columns, int64_t entries, int threads) {
  const SparseView& sparse = batch.sparse.value();
  std::atomic<bool> sound = true;
  Threads(threads).run_ranges(batch.rows, 2048, [&](int64_t begin, int64_t end, int) {
    if (sound && !rows_are_sound(sparse, begin, end, columns, entries)) sound = false;
  });
  if (sound) return;
  for (int64_t row = 0; row < batch.rows; ++row) {
    const int64_t begin = sparse.row_starts[row];
    const int64_t end = sparse.row_starts[row + 1];
    if (begin < 0 || end < begin || end > entries) {
      throw InputError("sparse row ", row, " runs from entry ", begin, " to ", end,
                       ", but there are ", entries, " entries");
    }
    int32_t previous = -1;
    for (int64_t entry = begin; entry < end; ++entry) {
      const int32_t column = sparse.columns[entry];
      if (column < 0 || column >= columns) {
        throw InputError("sparse row ", row, " has an entry in column ", column, ", but there are ",
                         columns, " columns");
      }
      if (column <= previous) {
        throw InputError("sparse row ", row, " has column ", column, " after column ", previous);
      }
      previous = column;
    }
  }
}

Table conform(const Table& table, const Schema& known, MatchRules rules) {
  const SchemaMatch match = match_schema(known, table.schema, rules);
  Table result{known, table.batches};
  if (table.is_sparse()) {
    check_sparse_match(table.schema, known, match);
    return result;
  }
  for (Batch& batch : result.batches) batch.columns.resize(known.columns);
  const std::vector<int32_t> unchanged;
  for (int32_t column = 0; column < known.columns; ++column) {
    const int32_t position = match.columns[column];
    Recoder recoder(match.known_codes.empty() ? unchanged : match.known_codes[column]);
    for (size_t index = 0; index < result.batches.size(); ++index) {
      Batch& batch = result.batches[index];
      ColumnView& view = batch.columns[column];
      view = position < 0 ? absent_column(*batch.memory, batch.owners)
                          : table.batches[index].columns[position];
      recoder.apply(view, batch.owners);
    }
  }
  return result;
}

Schema merge_schemas(const Schema& first, const Schema& second) {
  if (first.columns != second.columns) {
    throw InputError("one part of the data has ", first.columns, " columns and another has ",
                     second.columns);
  }
  const SchemaMatch match = match_schema(first, second);
  Schema merged = first;
  if (!second.types.empty() && merged.types.empty()) merged.types.assign(first.columns, "float");
  if (!second.categories.empty()) merged.categories.resize(first.columns);
  for (int32_t column = 0; column < first.columns; ++column) {
    const int32_t position = match.columns[column];
    if (second.is_blank(position)) continue;
    const bool was_blank = first.is_blank(column);
    if (was_blank) merged.blank[column] = false;
    // Whole numbers in one part and fractions in another make a column of fractions.
    if (!second.types.empty() && (was_blank || second.types[position] == "float")) {
      merged.types[column] = second.types[position];
    }
    if (!second.categories.empty()) {
      const Categories* parts[] = {&merged.categories[column], &second.categories[position]};
      merged.categories[column] = merge_categories(parts, first.describe(column));
    }
    if (!merged.categories.empty() && !merged.is_categorical(column)) {
      merged.categories[column] = {};
    }
  }
  if (std::count(merged.blank.begin(), merged.blank.end(), true) == 0) merged.blank.clear();
  return merged;
}

}  // namespace hornbeam
