#pragma once

#include <memory>
#include <span>
#include <vector>

#include "backend/cpu/simd.h"
#include "data/page.h"
#include "data/table.h"

// Rows go through the trees a tile at a time. A tile holds the columns that the forest reads, as
// floats, whatever the rows came from. A `position` is a column's among the forest's used columns.
namespace hornbeam::cpu::scoring {

// Uninitialised working space that starts on a cache line, and that no Budget counts or moves.
template <class T>
class Scratch {
 public:
  explicit Scratch(int64_t size) : lines_(new Line[size * sizeof(T) / sizeof(Line) + 1]) {}

  T* data() const { return reinterpret_cast<T*>(lines_.get()); }

 private:
  struct alignas(64) Line {
    std::byte bytes[64];
  };

  std::unique_ptr<Line[]> lines_;
};

// A present value of a column that is not dense.
struct Entry {
  int32_t position;
  int32_t row;  // within the tile
  float value;
};

// Where tiles come from. Threads may share one. Values have been through as_feature.
class TileSource {
 public:
  TileSource(Simd simd, std::span<const int32_t> used, const Batch& batch);
  TileSource(Simd simd, std::span<const int32_t> used, const Binning& binning, const Page& page);

  int64_t rows() const { return rows_; }
  int32_t positions() const { return static_cast<int32_t>(used_.size()); }

  // A column that the data lacks is not dense, and has no entries.
  bool is_dense(int32_t position) const { return dense_[position] != 0; }

  void read_dense(int32_t position, int64_t first_row, int32_t rows, float* out) const;
  void read_entries(int64_t first_row, int32_t rows, std::vector<Entry>& entries) const;

 private:
  // The keys of a column's entries: its number, or in a page its cells.
  struct Keys {
    int64_t first;
    int64_t end;
    int32_t position;
  };

  void index_keys();
  int32_t position_of(int64_t key) const;

  template <class Key, class Value>
  void collect(const int64_t* row_starts, const Key* keys, int32_t rows, const Value& value_of,
               std::vector<Entry>& entries) const;

  Simd simd_;
  std::span<const int32_t> used_;
  int64_t rows_;
  const Batch* batch_ = nullptr;
  const Binning* binning_ = nullptr;
  PageView page_{};
  std::vector<uint8_t> dense_;
  std::vector<Keys> keys_;          // ascending
  std::vector<int32_t> positions_;  // by key; empty if that would not repay its size
};

class Tile {
 public:
  // With `spread`, the columns that are not dense have their values too, and not only entries.
  Tile(const TileSource& source, int32_t capacity, bool spread);

  // Dense columns hold zeros after the last row.
  void load(int64_t first_row, int32_t rows);

  const TileSource& source() const { return source_; }
  int64_t first_row() const { return first_row_; }
  int32_t rows() const { return rows_; }
  float* column(int64_t position) const { return values_.data() + position * capacity_; }
  std::span<const Entry> entries() const { return entries_; }

 private:
  const TileSource& source_;
  int32_t capacity_;
  bool spread_;
  Scratch<float> values_;
  std::vector<int32_t> dense_positions_;
  std::vector<Entry> entries_;
  int64_t first_row_ = 0;
  int32_t rows_ = 0;
};

}  // namespace hornbeam::cpu::scoring
