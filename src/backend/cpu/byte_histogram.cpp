#include "backend/cpu/byte_histogram.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace hornbeam::cpu {
namespace {

constexpr size_t kPassColumns = 8;
constexpr size_t kTableStride = ByteHistogram::kTableStride;

// Copies rows from the page into a tile.
struct Gatherer {
  const uint32_t* rows;
  const uint8_t* group;
  size_t stride;
  const PackedPair* gradients;
  ByteHistogram::Gathered* into;

  void operator()(size_t i) const {
    const size_t ahead = rows[i + RowTile::kLookAhead];
    __builtin_prefetch(group + ahead * stride);
    __builtin_prefetch(gradients + ahead);
    const size_t row = rows[i];
    into->pairs[i] = gradients[row];
    // Copying more than the row would reach into cache lines that were not fetched.
    const uint8_t* codes = group + row * stride;
    if (stride == 32) {
      std::memcpy(&into->codes[i], codes, 32);
    } else if (stride == 16) {
      std::memcpy(&into->codes[i], codes, 16);
    } else {
      std::memcpy(&into->codes[i], codes, 8);
    }
  }
};

struct Pass {
  const ByteHistogram::Gathered* tile;
  const BinnedColumn* columns;
  PackedPair* table;
  size_t first_gathered;
  size_t end_gathered;
};

template <size_t kColumns, bool kAdjacent, size_t kRowsPerGather>
void sum_pass(Pass pass, Gatherer gather) {
  static_assert(std::endian::native == std::endian::little);
  std::array<size_t, kColumns> bytes{};
  for (size_t lane = 0; lane < kColumns; ++lane) bytes[lane] = pass.columns[lane].byte;
  const auto add = [&](size_t i) {
    const uint8_t* codes = pass.tile->codes[i].data();
    const int64_t term = pass.tile->pairs[i].bits;
    uint32_t word = 0;  // loads are scarcer than shifts
#pragma GCC unroll 8
    for (size_t lane = 0; lane < kColumns; ++lane) {
      if (kAdjacent && lane % 4 == 0) std::memcpy(&word, codes + bytes[0] + lane, sizeof word);
      const size_t code = kAdjacent ? (word >> (lane % 4 * 8)) & 0xff : codes[bytes[lane]];
      (pass.table + lane * kTableStride)[code].bits += term;
    }
  };
  const size_t count = pass.tile->count;
  size_t i = 0;
  size_t next = pass.first_gathered;
  const size_t overlapped = lesser(pass.end_gathered, next + count / kRowsPerGather);
  for (; next < overlapped; ++next, i += kRowsPerGather) {
    gather(next);
#pragma GCC unroll 4
    for (size_t step = 0; step < kRowsPerGather; ++step) add(i + step);
  }
  for (; next < pass.end_gathered; ++next) gather(next);
  for (; i < count; ++i) add(i);
}

template <size_t kRowsPerGather, size_t... kIndex>
auto pass_of_width(std::span<const BinnedColumn> columns,
                   std::index_sequence<kIndex...> /*widths*/) {
  constexpr std::array kAdjacent{sum_pass<kIndex + 1, true, kRowsPerGather>...};
  constexpr std::array kScattered{sum_pass<kIndex + 1, false, kRowsPerGather>...};
  const size_t last = columns.size() - 1;
  return (columns[last].byte == columns[0].byte + last ? kAdjacent : kScattered)[last];
}

// The more passes share the gathering, the more thinly each spreads it.
auto pass_for(std::span<const BinnedColumn> columns, size_t passes) {
  constexpr auto kWidths = std::make_index_sequence<kPassColumns>();
  if (passes >= 4) return pass_of_width<4>(columns, kWidths);
  return passes >= 2 ? pass_of_width<2>(columns, kWidths) : pass_of_width<1>(columns, kWidths);
}

}  // namespace

void ByteHistogram::add(RowTile tile) {
  const Gathered& summed = tiles_[waiting_];
  waiting_ = 1 - waiting_;
  if (rows_in_table_ + static_cast<int64_t>(summed.count) > PackedPair::kMostTerms) empty_table();
  rows_in_table_ += static_cast<int64_t>(summed.count);
  tiles_[waiting_].count = tile.count;

  const BinnedColumn& any = job_.columns.front();
  const Gatherer gather{tile.rows, job_.page.group_at(any.offset), any.stride, job_.gradients,
                        &tiles_[waiting_]};
  const size_t passes = ceil_div(job_.columns.size(), kPassColumns);
  for (size_t pass = 0; pass < passes; ++pass) {
    const size_t first = pass * kPassColumns;
    const auto columns =
        job_.columns.subspan(first, lesser(kPassColumns, job_.columns.size() - first));
    pass_for(columns, passes)({&summed, columns.data(), &table_[first * kTableStride],
                               tile.count * pass / passes, tile.count * (pass + 1) / passes},
                              gather);
  }
}

void ByteHistogram::finish() {
  add({nullptr, 0});
  empty_table();
}

void ByteHistogram::empty_table() {
  rows_in_table_ = 0;
  with_simd(job_.simd, [this, job = job_](auto) {
    PackedPair* packed = table_.data();
    for (const BinnedColumn& column : job.columns) {
      GradientSum* __restrict cells = job.sums + (column.first_cell - job.first_cell);
      const int32_t count = column.bins + 1;
      if (job.replace) {
        for (int32_t code = 0; code < count; ++code) cells[code] = packed[code].unpacked();
      } else {
        for (int32_t code = 0; code < count; ++code) cells[code] += packed[code].unpacked();
      }
      std::fill_n(packed, count, PackedPair{});
      packed += kTableStride;
    }
  });
  job_.replace = false;
}

}  // namespace hornbeam::cpu
