#pragma once

#include <optional>
#include <span>
#include <vector>

#include "data/table.h"
#include "math/statistic_key.h"

namespace hornbeam {

// A source column of a statistic, with its edges as in StatisticTable.
struct KeyPart {
  int32_t column = 0;
  std::vector<float> edges;
};

// The level that one source gives each row.
struct Levels {
  KeyPart part;
  int32_t end = 0;              // above every level
  int32_t in_use = 0;           // how many levels occur, with missing as one
  std::vector<int32_t> of_row;  // -1 where missing
};

// For a dense table on the host.
Levels levels_of(const Table& table, KeyPart part);

// A level for each distinct value of a numeric column, unless it has more than `most`.
std::optional<Levels> levels_of_values(const Table& table, int32_t column, int64_t most);

// Rows that agree in all of some parts.
struct Buckets {
  std::vector<KeyPart> parts;
  std::vector<uint64_t> keys;   // ascending
  std::vector<int32_t> of_row;  // positions in `keys`, or its size for the rows of all others

  int32_t others() const { return static_cast<int32_t>(keys.size()); }

  // Of each bucket, and then of the others.
  std::vector<int64_t> sizes() const;
};

Buckets buckets_of(std::span<const Levels* const> parts);

// Joins the smallest buckets to the others, until at most `most` keys are left.
Buckets with_largest_buckets(Buckets buckets, int64_t most);

// The position among `keys` of each row of a table with the same columns and codes, or their
// number.
std::vector<int32_t> find_buckets(std::span<const KeyPart> parts, std::span<const uint64_t> keys,
                                  const Table& table);

}  // namespace hornbeam
