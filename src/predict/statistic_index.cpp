// The kernel of target statistics: their tables, hashed for look-ups in one device's memory.

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/caller.h"
#include "compute/array_kernel.h"
#include "predict/derived_columns.h"

namespace hornbeam {
namespace {

// A table of which the trees read some values.
struct ReadTable {
  const Derivation& derivation;
  const StatisticTable& table;
  std::vector<int32_t> positions;  // of those values in an entry
  int32_t first_index;             // of those values in a packed row

  int32_t bucket_bits() const {
    return static_cast<int32_t>(std::bit_width(table.keys.size() | 1U));
  }
  int64_t start_words() const { return (int64_t{1} << bucket_bits()) + 1; }
  int64_t record_words() const {
    return (std::ssize(table.keys) + 1) * (HashedTable::kHashWords + std::ssize(positions));
  }
};

std::vector<ReadTable> tables_in_use(const Model& model, const ColumnsInUse& in_use) {
  std::vector<ReadTable> tables;
  const TreeColumns columns(model);
  for (const int32_t column : in_use.derived) {
    const auto [derivation, position] = columns.origin_of(column);
    const auto* table = std::get_if<StatisticTable>(&derivation->rule);
    if (table == nullptr) continue;
    if (tables.empty() || &tables.back().table != table) {
      tables.push_back({*derivation, *table, {}, in_use.index_of[column]});
    }
    tables.back().positions.push_back(position);
  }
  return tables;
}

// Writes the buckets' starts, and after them the records.
void write_hashed(const ReadTable& read, const HashedTable& hashed, uint32_t* starts) {
  // A counting sort. Filling each bucket from its end turns the ends into the starts.
  const std::vector<uint64_t>& keys = read.table.keys;
  uint32_t* word = std::fill_n(starts, read.start_words(), 0);
  for (const uint64_t key : keys) ++starts[hashed.bucket_of(HashedTable::hash_of(key))];
  std::inclusive_scan(starts, word, starts);
  std::vector<std::pair<uint64_t, size_t>> order(keys.size() + 1, {UINT64_MAX, keys.size()});
  for (size_t entry = 0; entry < keys.size(); ++entry) {
    const uint64_t hash = HashedTable::hash_of(keys[entry]);
    order[--starts[hashed.bucket_of(hash)]] = {hash, entry};
  }
  for (const uint32_t* start = starts; start + 1 < word; ++start) {
    if (start[1] - start[0] > 1) std::sort(&order[start[0]], &order[start[1]]);
  }

  for (const auto& [hash, entry] : order) {
    *word++ = static_cast<uint32_t>(hash);
    *word++ = static_cast<uint32_t>(hash >> 32);
    const float* values = &read.table.values[entry * read.derivation.width()];
    for (const int32_t at : read.positions) *word++ = bits_as<uint32_t>(as_feature(values[at]));
  }
}

class StatisticIndex final : public DerivedKernel {
 public:
  StatisticIndex(Memory& memory, const Schema& schema, const ColumnsInUse& in_use,
                 std::span<const ReadTable> read_tables);

  void compute(Arrays& arrays, Tiled<float> tiles, int64_t rows) const override {
    arrays.run(LookUpStatistics{tables_.data(), rows, tiles}, tables_.size() * rows);
  }
  void compute(std::span<float> row) const override {
    const Tiled<float> tile{row.data(), std::ssize(row), 1};
    LookUpStatistics{tables_.data(), 1, tile}.over<1>(0, tables_.size());
  }

 private:
  Buffer<float> edges_;
  Buffer<uint32_t> words_;  // of all the tables, so that small ones also lie in huge pages
  Buffer<HashedTable> tables_;
};

StatisticIndex::StatisticIndex(Memory& memory, const Schema& schema, const ColumnsInUse& in_use,
                               std::span<const ReadTable> read_tables) {
  int64_t word_count = 0;
  std::vector<float> edges;
  for (const ReadTable& read : read_tables) {
    word_count += read.start_words() + read.record_words();
    for (const auto& own : read.table.edges) edges.insert(edges.end(), own.begin(), own.end());
  }
  edges_ = Buffer<float>::from_host(memory, edges);
  words_ = Buffer<uint32_t>(memory, word_count);

  std::vector<HashedTable> tables;
  std::vector<uint32_t> staged;
  const float* next_edges = edges_.data();
  uint32_t* next_words = words_.data();
  for (const ReadTable& read : read_tables) {
    poll_interrupt();
    HashedTable hashed{.first_index = read.first_index,
                       .width = static_cast<int32_t>(read.positions.size()),
                       .bucket_bits = read.bucket_bits(),
                       .bucket_starts = next_words,
                       .records = next_words + read.start_words(),
                       .last_record = static_cast<uint32_t>(read.table.keys.size())};
    for (const int32_t source : read.derivation.sources) {
      const auto count = static_cast<int32_t>(read.table.edges[hashed.part_count].size());
      hashed.parts[hashed.part_count++] = {in_use.index_of[source],
                                           schema.is_categorical(source) ? -1 : count, next_edges};
      next_edges += count;
    }
    staged.resize(read.start_words() + read.record_words());
    write_hashed(read, hashed, staged.data());
    memory.copy(next_words, staged.data(), staged.size() * sizeof(uint32_t));
    next_words += staged.size();
    tables.push_back(hashed);
  }
  tables_ = Buffer<HashedTable>::from_host(memory, tables);
}

}  // namespace

std::unique_ptr<const DerivedKernel> make_statistic_index(Memory& memory, const Model& model,
                                                          const ColumnsInUse& in_use) {
  const std::vector<ReadTable> tables = tables_in_use(model, in_use);
  if (tables.empty()) return nullptr;
  return std::make_unique<const StatisticIndex>(memory, model.schema, in_use, tables);
}

}  // namespace hornbeam
