#include "ingest/occupied_columns.h"

#include <algorithm>
#include <bit>

#include "compute/staging.h"
#include "data/binning.h"

namespace hornbeam {
namespace {

// With more entries than this for each column, copying them costs more than the columns do.
constexpr int64_t kMostEntriesPerColumn = 16;

class ColumnBits {
 public:
  static constexpr int32_t kWordBits = 64;

  explicit ColumnBits(int32_t width) : words_(width / kWordBits + 1) {}

  void add(int32_t column) { words_[column / kWordBits] |= bit_of(column); }
  bool has(int32_t column) const { return (words_[column / kWordBits] & bit_of(column)) != 0; }

  int32_t earlier_in_word(int32_t column) const {
    return std::popcount(words_[column / kWordBits] & (bit_of(column) - 1));
  }

  std::vector<int32_t> members() const {
    std::vector<int32_t> columns;
    for (int32_t word = 0; word < std::ssize(words_); ++word) {
      for (uint64_t bits = words_[word]; bits != 0; bits &= bits - 1) {
        columns.push_back(word * kWordBits + std::countr_zero(bits));
      }
    }
    return columns;
  }

 private:
  static uint64_t bit_of(int32_t column) { return uint64_t{1} << (column % kWordBits); }

  std::vector<uint64_t> words_;
};

class ColumnPicker {
 public:
  ColumnPicker(int32_t width, std::span<const int32_t> columns)
      : columns_(columns.begin(), columns.end()),
        kept_(width),
        first_places_(width / ColumnBits::kWordBits + 1) {
    for (auto place = static_cast<int32_t>(columns.size()) - 1; place >= 0; --place) {
      kept_.add(columns[place]);
      first_places_[columns[place] / ColumnBits::kWordBits] = place;
    }
  }

  void pick(const Batch& batch, const std::function<void(const Batch&)>& use) const {
    if (batch.sparse) {
      return for_each_part_on(host_memory(), batch,
                              [&](const Batch& part, int64_t) { use(entries_of(part)); });
    }
    Batch picked{
        batch.memory, batch.rows, std::vector<ColumnView>(columns_.size()), {}, batch.owners};
    std::ranges::transform(columns_, picked.columns.begin(),
                           [&](int32_t column) { return batch.columns[column]; });
    use(picked);
  }

 private:
  Batch entries_of(const Batch& batch) const {
    const SparseView given = batch.sparse.value();
    const auto [first, end] = entry_span(batch);
    const Buffer<int64_t> starts(host_memory(), batch.rows + 1);
    const Buffer<int32_t> places(host_memory(), end - first);
    const Buffer<float> values(host_memory(), end - first);
    int64_t count = starts.data()[0] = 0;
    for (int64_t row = 0; row < batch.rows; ++row) {
      for (int64_t entry = given.row_starts[row]; entry < given.row_starts[row + 1]; ++entry) {
        const int32_t column = given.columns[entry];
        if (!kept_.has(column)) continue;
        places.data()[count] =
            first_places_[column / ColumnBits::kWordBits] + kept_.earlier_in_word(column);
        values.data()[count++] = given.entries.at(entry);
      }
      starts.data()[row + 1] = count;
    }
    return {.rows = batch.rows,
            .sparse = SparseView{starts.data(), places.data(), {{values.data(), sizeof(float)}}},
            .owners = {starts.owner(), places.owner(), values.owner()}};
  }

  std::vector<int32_t> columns_;
  ColumnBits kept_;
  std::vector<int32_t> first_places_;  // of each word of the bits
};

template <class List>
List entries_at(const List& list, std::span<const int32_t> columns) {
  List picked(list.empty() ? 0 : columns.size());
  for (size_t place = 0; place < picked.size(); ++place) picked[place] = list[columns[place]];
  return picked;
}

}  // namespace

std::vector<int32_t> occupied_columns(Communicator& group, const RowSource& source) {
  const Schema& schema = source.schema;
  if (schema.columns < kFewestColumnsToNarrow) return {};
  const int64_t most = kMostEntriesPerColumn * schema.columns;
  if (group.sum_of(source.entries.value_or(source.rows > 0 ? most : 0)) >= most) return {};

  ColumnBits occupied(schema.columns);
  occupied.add(0);  // so that there is one
  for (int32_t column = 0; column < std::ssize(schema.types); ++column) {
    if (schema.is_categorical(column)) occupied.add(column);
  }
  source.read(host_memory(), [&](const Batch& batch, int64_t) {
    const auto [first, end] = entry_span(batch);
    const int32_t* columns = batch.sparse.value().columns;
    for (int64_t entry = first; entry < end; ++entry) occupied.add(columns[entry]);
  });
  for (const int32_t column : group.gather<int32_t>(occupied.members())) occupied.add(column);
  std::vector<int32_t> columns = occupied.members();
  if (std::ssize(columns) > schema.columns / 2) columns.clear();
  return columns;
}

Schema schema_of_columns(const Schema& schema, std::span<const int32_t> columns) {
  return {static_cast<int32_t>(columns.size()), entries_at(schema.names, columns),
          entries_at(schema.types, columns), entries_at(schema.categories, columns),
          entries_at(schema.blank, columns)};
}

RowSource with_only_columns(const RowSource& source, std::span<const int32_t> columns) {
  const auto picker = std::make_shared<const ColumnPicker>(source.schema.columns, columns);
  const auto for_each_batch = [&source, picker](const std::function<void(const Batch&)>& visit) {
    source.for_each_batch([&](const Batch& batch) { picker->pick(batch, visit); });
  };
  return {schema_of_columns(source.schema, columns),
          source.rows,
          for_each_batch,
          source.entries,
          nullptr,
          source.runs};
}

Table with_only_columns(const Table& table, std::span<const int32_t> columns) {
  const ColumnPicker picker(greater(table.schema.columns, std::ranges::max(columns)), columns);
  Table picked{schema_of_columns(table.schema, columns)};
  for (const Batch& batch : table.batches) {
    picker.pick(batch, [&](const Batch& part) { picked.batches.push_back(part); });
  }
  return picked;
}

}  // namespace hornbeam
