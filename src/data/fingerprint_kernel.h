#pragma once

#include "data/views.h"

namespace hornbeam {

// Adds up a hash of each value and its place in the data, so that the total depends neither on the
// batches nor on their layout. The hash is a bijection: one changed value always changes the total.
// Runs over tiles of rows.
struct FingerprintTiles {
  static constexpr int64_t kGrain = 1;

  const ColumnView* columns;  // null if sparse
  SparseView sparse;
  int32_t column_count;
  bool row_major;  // the columns differ only in following each other within a row
  int64_t rows;
  int64_t tile_rows;
  int64_t first_row;  // of the batch, in the data
  int64_t* sums;

  HB_PORTABLE static uint32_t hash(float value, uint32_t place) {
    uint32_t bits = is_missing(value) ? ~0U : bits_as<uint32_t>(value);
    bits ^= (place + 1) * 0x9e3779b1U;
    bits = (bits ^ (bits >> 16)) * 0x7feb352dU;
    bits = (bits ^ (bits >> 15)) * 0x846ca68bU;
    return bits ^ (bits >> 16);
  }

  // Of `count` values whose places are `step` apart.
  HB_PORTABLE static uint32_t sum_of_run(ColumnView run, int64_t count, uint32_t place,
                                         uint32_t step) {
    if (run.validity != nullptr || run.recode != nullptr ||
        run.values.stride != size_of(run.values.type)) {
      uint32_t sum = 0;
      for (int64_t i = 0; i < count; ++i, place += step) sum += hash(run.at(i), place);
      return sum;
    }
    return with_type(run.values.type, [=](auto type) {
      const auto* values = static_cast<const decltype(type)*>(run.values.data);
      uint32_t sum = 0;
      uint32_t next = place;
      for (int64_t i = 0; i < count; ++i, next += step) {
        const auto value = static_cast<float>(values[i]);
        sum += hash(value == run.missing ? missing_value() : value, next);
      }
      return sum;
    });
  }

  HB_PORTABLE uint32_t place_of(int64_t row, int32_t column) const {
    return static_cast<uint32_t>(first_row + row) * static_cast<uint32_t>(column_count) + column;
  }

  HB_PORTABLE void operator()(int64_t tile) const {
    const int64_t begin = tile * tile_rows;
    const int64_t end = lesser(begin + tile_rows, rows);
    uint32_t sum = 0;
    if (columns == nullptr) {
      for (int64_t row = begin; row < end; ++row) {
        for (int64_t at = sparse.row_starts[row]; at < sparse.row_starts[row + 1]; ++at) {
          sum += hash(sparse.entries.at(at), place_of(row, sparse.columns[at]));
        }
      }
      sums[tile] = sum;
      return;
    }
    // A run is a column of the tile, a row of it, or all its rows if they have no gaps between.
    const int64_t size = size_of(columns[0].values.type);
    const int64_t rows_per_run = columns[0].values.stride == size * column_count ? end - begin : 1;
    const int64_t runs = row_major ? (end - begin) / rows_per_run : column_count;
    for (int64_t number = 0; number < runs; ++number) {
      const int64_t row = row_major ? begin + number : begin;
      const auto column = static_cast<int32_t>(row_major ? 0 : number);
      ColumnView run = columns[column].from_row(row);
      if (row_major) run.values.stride = size;
      sum += sum_of_run(run, row_major ? rows_per_run * column_count : end - begin,
                        place_of(row, column), row_major ? 1 : column_count);
    }
    sums[tile] = sum;
  }
};

}  // namespace hornbeam
