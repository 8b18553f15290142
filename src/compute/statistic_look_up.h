#pragma once

#include "compute/explain/records.h"
#include "math/kernel_list.h"
#include "math/statistic_key.h"

namespace hornbeam {

// A StatisticTable laid out for look-ups, with only the values that the trees read. A record is the
// two halves of its key's hash, and then the bits of its values. Records ascend by hash, whose top
// bits name a bucket of about one record, so a look-up touches two places in memory. The last
// record has the highest hash, and stands for every other key.
struct HashedTable {
  struct Part {
    int32_t index;       // of its column in a packed row
    int32_t edge_count;  // -1 for a categorical column
    const float* edges;

    HB_PORTABLE int32_t level_of(float value) const {
      return edge_count < 0 ? level_of_code(value) : level_of_number(value, edges, edge_count);
    }
  };

  static constexpr int32_t kHashWords = 2;

  Part parts[kMostStatisticParts];
  int32_t part_count;
  int32_t first_index;  // of its values in a packed row
  int32_t width;
  int32_t bucket_bits;            // at least 1
  const uint32_t* bucket_starts;  // each bucket's first record, and then the last record
  const uint32_t* records;
  uint32_t last_record;

  // No two keys have the same hash.
  HB_PORTABLE static uint64_t hash_of(uint64_t key) { return key * 0x9e3779b97f4a7c15ULL; }
  HB_PORTABLE uint64_t bucket_of(uint64_t hash) const { return hash >> (64 - bucket_bits); }

  HB_PORTABLE int64_t words() const { return kHashWords + width; }
  HB_PORTABLE const uint32_t* record(int64_t number) const { return records + number * words(); }
  HB_PORTABLE static uint64_t hash_in(const uint32_t* record) {
    return record[0] | uint64_t{record[1]} << 32;
  }

  // `first` begins the hash's bucket. Two steps without a branch nearly always suffice.
  HB_PORTABLE const uint32_t* values_of(uint64_t hash, const uint32_t* first) const {
    const uint32_t* at = first;
    for (int step = 0; step < 2; ++step) at += words() & -int64_t{hash_in(at) < hash};
    if (hash_in(at) < hash) at = search_bucket(hash);
    const uint32_t* choices[] = {record(last_record), at};
    return choices[hash_in(at) == hash ? 1 : 0] + kHashWords;
  }

 private:
  HB_PORTABLE const uint32_t* search_bucket(uint64_t hash) const {
    uint32_t first = bucket_starts[bucket_of(hash)];
    for (uint32_t left = bucket_starts[bucket_of(hash) + 1] - first; left > 0; left /= 2) {
      first += hash_in(record(first + left / 2)) < hash ? left - left / 2 : 0;
    }
    return record(first);
  }
};

// Fills in the statistics of packed rows from their source columns, whose values have been through
// as_feature. Runs over the rows of each table in turn, so that a table stays in the cache.
struct LookUpStatistics {
  static constexpr int64_t kGrain = 2048;

  const HashedTable* tables;
  int64_t rows;
  Tiled<float> tiles;

  template <int32_t kLanes>
  HB_PORTABLE void over(int64_t begin, int64_t end) const {
    constexpr int32_t kBlock = kLanes == 1 ? 1 : 256;
    while (begin < end) {
      const int64_t row = begin % rows;
      const int64_t adjacent = lesser(rows - row, tiles.lanes - row % tiles.lanes);
      const auto count =
          static_cast<int32_t>(lesser<int64_t>(kBlock, lesser(adjacent, end - begin)));
      look_up<kBlock>(tables[begin / rows], tiles.of(row), kBlock == 1 ? 1 : count);
      begin += count;
    }
  }

 private:
  // Adjacent rows go through each step together, so that a CPU's cache misses overlap.
  template <int32_t kBlock>
  HB_PORTABLE void look_up(const HashedTable& table, float* first_row, int32_t count) const {
    uint64_t hashes[kBlock];
    for (int32_t i = 0; i < count; ++i) hashes[i] = 0;
    for (int32_t part = 0; part < table.part_count; ++part) {
      extend_keys(table.parts[part], first_row, count, hashes);
    }
    for (int32_t i = 0; i < count; ++i) {
      hashes[i] = HashedTable::hash_of(hashes[i]);
      prefetch(table.bucket_starts + table.bucket_of(hashes[i]));
    }
    const uint32_t* found[kBlock];
    for (int32_t i = 0; i < count; ++i) {
      found[i] = table.record(table.bucket_starts[table.bucket_of(hashes[i])]);
      prefetch(found[i]);
      prefetch(found[i] + 2 * table.words() - 1);
    }
    for (int32_t i = 0; i < count; ++i) found[i] = table.values_of(hashes[i], found[i]);
    for (int32_t value = 0; value < table.width; ++value) {
      float* out = first_row + (table.first_index + value) * tiles.lanes;
      for (int32_t i = 0; i < count; ++i) out[i] = bits_as<float>(found[i][value]);
    }
  }

  HB_PORTABLE void extend_keys(HashedTable::Part part, const float* first_row, int32_t count,
                               uint64_t* keys) const {
    const float* values = first_row + part.index * tiles.lanes;
    for (int32_t i = 0; i < count; ++i) {
      keys[i] = extended_statistic_key(keys[i], part.level_of(values[i]));
    }
  }

  HB_PORTABLE static void prefetch([[maybe_unused]] const uint32_t* address) {
#ifndef __CUDA_ARCH__
    __builtin_prefetch(address);
#endif
  }
};

}  // namespace hornbeam
