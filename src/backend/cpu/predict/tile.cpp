#include "backend/cpu/predict/tile.h"

#include <algorithm>

#include "backend/cpu/column_reader.h"
#include "math/routing.h"

namespace hornbeam::cpu::scoring {

TileSource::TileSource(Simd simd, std::span<const int32_t> used, const Batch& batch)
    : simd_(simd), used_(used), rows_(batch.rows), batch_(&batch), dense_(used.size()) {
  for (int32_t position = 0; position < positions(); ++position) {
    const int64_t column = used[position];
    if (batch.sparse) keys_.push_back({column, column + 1, position});
    dense_[position] = column < std::ssize(batch.columns) ? 1 : 0;
  }
  index_keys();
}

TileSource::TileSource(Simd simd, std::span<const int32_t> used, const Binning& binning,
                       const Page& page)
    : simd_(simd),
      used_(used),
      rows_(page.rows),
      binning_(&binning),
      page_(page.view()),
      dense_(used.size()) {
  for (int32_t position = 0; position < positions(); ++position) {
    if (used[position] >= binning.schema.columns) continue;
    const BinnedColumn& column = binning.columns[used[position]];
    const int64_t first_key = int64_t{column.first_cell} + 1;
    if (column.storage == Storage::kSparse) {
      keys_.push_back({first_key, first_key + column.bins, position});
    } else {
      dense_[position] = 1;
    }
  }
  index_keys();
}

void TileSource::index_keys() {
  constexpr int64_t kKeysPerRow = 4096;  // filling these takes about as long as a row's searches
  if (keys_.empty() || keys_.back().end > kKeysPerRow * rows_) return;
  positions_.assign(keys_.back().end, -1);
  for (const Keys& keys : keys_) {
    std::fill(positions_.begin() + keys.first, positions_.begin() + keys.end, keys.position);
  }
}

int32_t TileSource::position_of(int64_t key) const {
  if (!positions_.empty()) return key < std::ssize(positions_) ? positions_[key] : -1;
  const auto found = std::ranges::upper_bound(keys_, key, {}, &Keys::end);
  return found != keys_.end() && found->first <= key ? found->position : -1;
}

void TileSource::read_dense(int32_t position, int64_t first_row, int32_t rows, float* out) const {
  if (batch_ != nullptr) {
    read_column(simd_, batch_->columns[used_[position]], first_row, rows, out);
  } else {
    const BinnedColumn column = binning_->columns[used_[position]];
    const PageView page = page_;
    const float* edges = binning_->edges.data() + column.first_cell;
    for (int32_t i = 0; i < rows; ++i) out[i] = edges[page.code(first_row + i, column)];
  }
  with_simd(simd_, [=](auto) {
    for (int32_t i = 0; i < rows; ++i) out[i] = as_feature(out[i]);
  });
}

template <class Key, class Value>
void TileSource::collect(const int64_t* row_starts, const Key* keys, int32_t rows,
                         const Value& value_of, std::vector<Entry>& entries) const {
  size_t count = 0;
  for (int32_t row = 0; row < rows; ++row) {
    const int64_t end = row_starts[row + 1];
    entries.resize(greater<size_t>(entries.size(), count + (end - row_starts[row])));
    for (int64_t entry = row_starts[row]; entry < end; ++entry) {
      const int32_t position = position_of(keys[entry]);
      const float value = as_feature(value_of(entry));
      entries[count] = {position, row, value};
      count += static_cast<size_t>(position >= 0) & static_cast<size_t>(!is_missing(value));
    }
  }
  entries.resize(count);
}

void TileSource::read_entries(int64_t first_row, int32_t rows, std::vector<Entry>& entries) const {
  if (keys_.empty()) return;
  if (batch_ == nullptr) {
    const auto edge = [&](int64_t entry) { return binning_->edges[page_.cells[entry]]; };
    collect(page_.row_starts + first_row, page_.cells, rows, edge, entries);
  } else if (const auto& sparse = batch_->sparse) {
    const auto value = [values = sparse->entries](int64_t entry) { return values.at(entry); };
    collect(sparse->row_starts + first_row, sparse->columns, rows, value, entries);
  }
}

Tile::Tile(const TileSource& source, int32_t capacity, bool spread)
    : source_(source),
      capacity_(capacity),
      spread_(spread),
      values_(int64_t{source.positions()} * capacity) {
  for (int32_t position = 0; position < source.positions(); ++position) {
    if (source.is_dense(position)) {
      dense_positions_.push_back(position);
    } else if (spread) {
      std::fill_n(column(position), capacity, missing_value());
    }
  }
}

void Tile::load(int64_t first_row, int32_t rows) {
  first_row_ = first_row;
  rows_ = rows;
  for (const int32_t position : dense_positions_) {
    source_.read_dense(position, first_row, rows, column(position));
    std::fill(column(position) + rows, column(position + 1), 0.0F);
  }
  if (spread_) {
    for (const Entry& entry : entries_) column(entry.position)[entry.row] = missing_value();
  }
  source_.read_entries(first_row, rows, entries_);
  if (spread_) {
    for (const Entry& entry : entries_) column(entry.position)[entry.row] = entry.value;
  }
}

}  // namespace hornbeam::cpu::scoring
