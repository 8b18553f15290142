#include "backend/cpu/tile_reader.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "backend/cpu/column_reader.h"
#include "backend/cpu/interleave.h"

#ifdef HB_X86
#include <immintrin.h>

#include "backend/cpu/cpu_backend.h"
#endif

namespace hornbeam::cpu {
namespace {

constexpr int kQuad = 4;
constexpr int64_t kLineBytes = 64;

using FloatQuad = float __attribute__((vector_size(kQuad * sizeof(float))));

void fetch_soon(const std::byte* address) { __builtin_prefetch(address, 0, 2); }

// Whether the columns are the neighbouring elements of one array's rows.
bool is_row_major(std::span<const ColumnView> columns) {
  if (columns.size() < kQuad) return false;
  const ColumnView& first = columns.front();
  const std::byte* next = first.values.address(0);
  return std::ranges::all_of(columns, [&](const ColumnView& column) {
    const bool follows = column.values.data == next;
    next += size_of(first.values.type);
    return follows && column.values.type == first.values.type &&
           column.values.stride == first.values.stride && column.validity == nullptr &&
           column.recode == nullptr;
  });
}

template <class T>
FloatQuad load_quad(const std::byte* address) {
  typedef T Stored __attribute__((vector_size(kQuad * sizeof(T))));  // NOLINT(modernize-use-using)
  Stored stored;
  std::memcpy(&stored, address, sizeof stored);
  return __builtin_convertvector(stored, FloatQuad);
}

// Writes `width` columns, at least four, from `first` on. The last four may overlap the others.
template <class T>
void transpose_strip(const std::byte* const* rows, int row_count, int64_t first, int width,
                     float* strip) {
  for (int row = 0; row < row_count; row += kQuad) {
    const std::byte* const from[] = {rows[row], rows[row + 1], rows[row + 2], rows[row + 3]};
    for (int next = 0; next < width; next += kQuad) {
      const int64_t column = lesser(next, width - kQuad);
      FloatQuad in[kQuad];
      for (int i = 0; i < kQuad; ++i) in[i] = load_quad<T>(from[i] + (first + column) * sizeof(T));
      const FloatQuad low01 = __builtin_shufflevector(in[0], in[1], 0, 4, 1, 5);
      const FloatQuad low23 = __builtin_shufflevector(in[2], in[3], 0, 4, 1, 5);
      const FloatQuad high01 = __builtin_shufflevector(in[0], in[1], 2, 6, 3, 7);
      const FloatQuad high23 = __builtin_shufflevector(in[2], in[3], 2, 6, 3, 7);
      const FloatQuad out[] = {__builtin_shufflevector(low01, low23, 0, 1, 4, 5),
                               __builtin_shufflevector(low01, low23, 2, 3, 6, 7),
                               __builtin_shufflevector(high01, high23, 0, 1, 4, 5),
                               __builtin_shufflevector(high01, high23, 2, 3, 6, 7)};
      for (int i = 0; i < kQuad; ++i) {
        std::memcpy(strip + (column + i) * TileReader::kRows + row, &out[i], sizeof(FloatQuad));
      }
    }
  }
}

#ifdef HB_X86
// The same for float32, with one load for each row's part of the strip.
HB_AVX512 void transpose_strip_avx512(const std::byte* const* rows, int row_count, int64_t first,
                                      int width, float* strip) {
  using Sixteen = float __attribute__((vector_size(64)));
  const auto present = static_cast<__mmask16>((1 << width) - 1);
  for (int row = 0; row < row_count; row += 16) {
    Sixteen block[16];
#pragma GCC unroll 16
    for (int i = 0; i < 16; ++i) {
      block[i] = _mm512_maskz_loadu_ps(present, rows[row + i] + first * sizeof(float));
    }
    interleave(block);
#pragma GCC unroll 16
    for (int64_t i = 0; i < 16; ++i) _mm512_store_ps(strip + i * TileReader::kRows + row, block[i]);
  }
}
#endif

}  // namespace

TileReader::TileReader(Simd simd, const Batch& batch)
    : simd_(simd), batch_(&batch), row_major_(is_row_major(batch.columns)) {}

void TileReader::select_rows(int64_t first, int count) {
  first_row_ = first;
  row_count_ = count;
  listed_rows_ = {};
  strip_end_ = 0;
  if (!row_major_) return;
  const ArrayView array = batch_->columns.front().values;
  for (int i = 0; i < count; ++i) row_addresses_[i] = array.address(first + i);
  std::fill(row_addresses_.begin() + count, row_addresses_.end(), row_addresses_[0]);
}

void TileReader::select_rows(std::span<const int64_t> rows) {
  select_rows(rows.front(), static_cast<int>(lesser<size_t>(kRows, rows.size())));
  if (rows[row_count_ - 1] - rows.front() + 1 == row_count_) return;
  listed_rows_ = rows;
  const ArrayView array = batch_->columns.front().values;
  for (int i = 0; row_major_ && i < row_count_; ++i) row_addresses_[i] = array.address(rows[i]);
}

const float* TileReader::values(int64_t position) {
  const ColumnView& column = batch_->columns[columns_[position]];
  if (row_major_) {
    if (position < strip_begin_ || position >= strip_end_) load_strip(position);
    prefetch_strip(position);
    float* values = strip_.data() + int64_t{columns_[position] - strip_column_} * kRows;
    mark_missing(column.missing, values, kRows);
    return values;
  }
  if (listed_rows_.empty()) {
    prefetch_column(position);
    read_column(simd_, column, first_row_, row_count_, strip_.data());
  } else {
    read_column(column, listed_rows_.first(row_count_), strip_.data());
  }
  return strip_.data();
}

void TileReader::load_strip(int64_t position) {
  strip_column_ = lesser(columns_[position], static_cast<int32_t>(batch_->columns.size()) - kQuad);
  strip_begin_ = position;
  int width = kQuad;
  for (strip_end_ = position; strip_end_ < std::ssize(columns_); ++strip_end_) {
    const int32_t place = columns_[strip_end_] - strip_column_;
    if (place < 0 || place >= kStripColumns) break;
    width = greater(width, place + 1);
  }
  const ValueType type = batch_->columns.front().values.type;
#ifdef HB_X86
  if (simd_ == Simd::kAvx512 && type == ValueType::kFloat32) {
    return transpose_strip_avx512(row_addresses_.data(), row_count_, strip_column_, width,
                                  strip_.data());
  }
#endif
  with_type(type, [&]<class T>(T) {
    transpose_strip<T>(row_addresses_.data(), row_count_, strip_column_, width, strip_.data());
  });
}

// Each position fetches its share, so that memory works while the caller does.
void TileReader::prefetch_strip(int64_t position) const {
  const ArrayView array = batch_->columns.front().values;
  const bool consecutive = listed_rows_.empty();
  const bool is_last = strip_end_ == std::ssize(columns_);
  const int64_t size = size_of(array.type);
  const int share = ceil_div(kRows, static_cast<int>(strip_end_ - strip_begin_));
  const int first = share * static_cast<int>(position - strip_begin_);
  const int last = lesser(first + share, kRows);
  const int64_t bytes = kStripColumns * size;
  if (!is_last) {
    // A strip's first line is mostly the last of the strip before.
    const int64_t start = columns_[strip_end_] * size;
    for (int64_t end = bytes; end > 0; end -= kLineBytes) {
      for (int row = first; row < last; ++row) fetch_soon(row_addresses_[row] + start + end - 1);
    }
    return;
  }
  for (int64_t next = kRows + first; next < kRows + last; ++next) {
    if (!consecutive && next >= std::ssize(listed_rows_)) return;
    const std::byte* start =
        array.address(consecutive ? first_row_ + next : listed_rows_[next]) + columns_[0] * size;
    fetch_soon(start);
    for (int64_t end = bytes; end > 0; end -= kLineBytes) fetch_soon(start + end - 1);
  }
}

void TileReader::prefetch_column(int64_t position) const {
  constexpr uint32_t kAhead = 4;
  const auto ahead = static_cast<uint32_t>(position) + kAhead;
  const auto count = static_cast<uint32_t>(columns_.size());
  const ArrayView array = batch_->columns[columns_[ahead % count]].values;
  if (array.stride != size_of(array.type)) return;
  const std::byte* from = array.address(first_row_ + int64_t{ahead / count} * kRows);
  for (int64_t byte = 0; byte < kRows * array.stride; byte += kLineBytes) fetch_soon(from + byte);
}

int64_t rows_per_task(const Threads& threads, const Batch& batch) {
  constexpr int64_t kTasksPerThread = 8;
  constexpr int64_t kFewestValues = 1 << 14;
  constexpr int64_t kMostValues = 1 << 20;
  int64_t width = std::ssize(batch.columns);
  if (const auto& sparse = batch.sparse) {
    width = (sparse->row_starts[batch.rows] - sparse->row_starts[0]) / (batch.rows + 1);
  }
  const int64_t rows = clamped(batch.rows / (kTasksPerThread * threads.count()),
                               kFewestValues / (width + 1), kMostValues / (width + 1));
  return greater<int64_t>(1, rows / TileReader::kRows) * TileReader::kRows;
}

void touch_pages(const Threads& threads, std::span<const std::span<std::byte>> arrays) {
  constexpr uintptr_t kHugePageBytes = uintptr_t{2} << 20;
  std::vector<std::byte*> pages;
  for (const std::span<std::byte> array : arrays) {
    const uintptr_t first = -reinterpret_cast<uintptr_t>(array.data()) % kHugePageBytes;
    for (size_t at = first; at < array.size(); at += kHugePageBytes) pages.push_back(&array[at]);
  }
  threads.run(std::ssize(pages), [&](int64_t index, int) { *pages[index] = std::byte{0}; });
}

void CpuBackend::copy_columns(const Batch& batch, float* planes, int64_t plane_stride) {
  std::vector<int32_t> columns(batch.columns.size());
  std::iota(columns.begin(), columns.end(), 0);
  std::vector<std::span<std::byte>> outputs(columns.size());
  for (const int32_t column : columns) {
    outputs[column] = as_writable_bytes(std::span(planes + column * plane_stride, batch.rows));
  }
  touch_pages(machine_.threads, outputs);
  TileReader of_batch(machine_.simd, batch);
  of_batch.select_columns(columns);
  const bool transposes = is_row_major(batch.columns);
  const int64_t grain = rows_per_task(machine_.threads, batch);
  machine_.threads.run_ranges(batch.rows, grain, [&](int64_t begin, int64_t end, int) {
    if (!transposes) {
      for (const int32_t column : columns) {
        read_column(machine_.simd, batch.columns[column], begin, end - begin,
                    planes + column * plane_stride + begin);
      }
      return;
    }
    TileReader reader = of_batch;
    reader.for_each_tile(begin, end, [&](int64_t first, int count) {
      for (const int32_t column : columns) {
        std::copy_n(reader.values(column), count, planes + column * plane_stride + first);
      }
    });
  });
}

}  // namespace hornbeam::cpu
