#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <span>

#include "backend/cpu/machine.h"
#include "data/table.h"

namespace hornbeam::cpu {

// Reads a dense batch a tile of rows at a time, and gives each column's values side by side.
// Neighbouring columns of a row-major array are transposed together, and whatever will be asked for
// next is fetched meanwhile. Each thread needs its own copy.
class TileReader {
 public:
  static constexpr int kRows = 128;

  // Borrows the batch.
  TileReader(Simd simd, const Batch& batch);

  // The columns that values() numbers. Borrowed.
  void select_columns(std::span<const int32_t> columns) { columns_ = columns; }

  // The first kRows of these ascending rows, of which the others will follow. Borrowed.
  void select_rows(std::span<const int64_t> rows);

  // Selects each tile of these rows in turn, and calls use(its first row, its number of rows).
  template <class Use>
  void for_each_tile(int64_t begin, int64_t end, const Use& use) {
    for (int64_t first = begin; first < end; first += kRows) {
      select_rows(first, static_cast<int>(lesser<int64_t>(kRows, end - first)));
      use(first, row_count_);
    }
  }

  // kRows values, valid until the next call. Those beyond the selected rows mean nothing.
  // Fastest when positions are asked for in order.
  const float* values(int64_t position);

 private:
  static constexpr int kStripColumns = 16;

  void select_rows(int64_t first, int count);
  void load_strip(int64_t position);
  void prefetch_strip(int64_t position) const;
  void prefetch_column(int64_t position) const;

  Simd simd_;
  const Batch* batch_;
  bool row_major_;
  std::span<const int32_t> columns_;
  int64_t first_row_ = 0;
  int row_count_ = 0;
  std::span<const int64_t> listed_rows_;  // empty if the rows are consecutive
  // The strip holds the columns from strip_column_ on, and serves these positions.
  int32_t strip_column_ = 0;
  int64_t strip_begin_ = 0;
  int64_t strip_end_ = 0;
  std::array<const std::byte*, kRows> row_addresses_{};
  alignas(64) std::array<float, size_t{kStripColumns} * kRows> strip_{};
};

// Calls visit(i) for each i below `count` that passes. All of a tile's rows are tested, in vectors.
template <class Test, class Visit>
void for_each_tile_row_where(int count, const Test& passes, const Visit& visit) {
  constexpr int kRows = TileReader::kRows;
  constexpr uint64_t kGatherLowBits = 0x0102040810204080;  // of eight bytes, into the top byte
  alignas(64) uint8_t flags[kRows];
  for (int i = 0; i < kRows; ++i) flags[i] = passes(i) ? 1 : 0;
  uint64_t words[kRows / 8];
  std::memcpy(words, flags, kRows);
  uint64_t any = 0;
  for (const uint64_t word : words) any |= word;
  for (int base = 0; any != 0 && base < count; base += 64) {
    uint64_t mask = 0;
    for (int word = 0; word < 8; ++word) {
      mask |= (words[base / 8 + word] * kGatherLowBits) >> 56 << (8 * word);
    }
    if (count - base < 64) mask &= (uint64_t{1} << (count - base)) - 1;
    for (; mask != 0; mask &= mask - 1) visit(base + std::countr_zero(mask));
  }
}

// Whole tiles: enough for a task to be worth its start, and few enough to keep all threads busy.
int64_t rows_per_task(const Threads& threads, const Batch& batch);

// Makes the system map these arrays, which are about to be overwritten, each huge page from one
// thread. Threads that first touch a huge page together each clear one, and all but one in vain.
void touch_pages(const Threads& threads, std::span<const std::span<std::byte>> arrays);

}  // namespace hornbeam::cpu
