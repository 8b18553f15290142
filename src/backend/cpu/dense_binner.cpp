#include "backend/cpu/dense_binner.h"

#include <algorithm>
#include <cstring>

#include "backend/cpu/interleave.h"

namespace hornbeam::cpu {
namespace {

constexpr int kBinnedRows = TileReader::kRows;
static_assert(kBinnedRows == EdgeSearch::kTile);

// Each byte of a column block's row, for all rows of a tile.
using BytePlanes = uint8_t[kColumnBlockBytes][kBinnedRows];
using SixteenBytes = uint8_t __attribute__((vector_size(16)));

template <int kStride>
void planes_to_rows(const BytePlanes& planes, uint8_t* rows) {
  constexpr int kPlanes = lesser(kStride, 16);
  for (int64_t row = 0; row < kBinnedRows; row += 16) {
    for (int first = 0; first < kStride; first += kPlanes) {
      SixteenBytes bytes[kPlanes];
#pragma GCC unroll 16
      for (int i = 0; i < kPlanes; ++i) std::memcpy(&bytes[i], &planes[first + i][row], 16);
      interleave(bytes);
#pragma GCC unroll 16
      for (int64_t i = 0; i < kPlanes; ++i) {
        std::memcpy(rows + row * kStride + i * greater(kStride, 16) + first, &bytes[i], 16);
      }
    }
  }
}

void write_block_rows(Simd simd, const BytePlanes& planes, int stride, int count, uint8_t* rows) {
  alignas(64) uint8_t whole_tile[kBinnedRows * kColumnBlockBytes];
  uint8_t* out = count == kBinnedRows ? rows : whole_tile;
  with_simd(simd, [&planes, stride, out](auto) {
    if (stride == 8) return planes_to_rows<8>(planes, out);
    if (stride == 16) return planes_to_rows<16>(planes, out);
    planes_to_rows<kColumnBlockBytes>(planes, out);
  });
  if (out != rows) std::copy_n(out, count * stride, rows);
}

// The values that have a code are those from `low` to `high`.
struct CodedSpan {
  float low = -float_infinity();
  float high = float_infinity();

  explicit CodedSpan(const BinnedColumn& column) {
    if (!column.categorical) return;
    low = 0;
    high = bits_as<float>(bits_as<uint32_t>(static_cast<float>(column.bins)) - 1);
  }

  bool contains(float value) const {
    return (static_cast<int>(value >= low) & static_cast<int>(value <= high)) != 0;
  }
};

}  // namespace

DenseBinner::DenseBinner(const Machine& machine, const Binning& binning)
    : simd_(machine.simd), binning_(binning), columns_(binning.dense_columns) {
  columns_.insert(columns_.end(), binning.sparse_columns.begin(), binning.sparse_columns.end());
  searches_.resize(columns_.size());
  machine.threads.run_ranges(std::ssize(columns_), 64, [&](int64_t begin, int64_t end, int) {
    for (int64_t position = begin; position < end; ++position) {
      if (binning.columns[columns_[position]].categorical) continue;
      searches_[position] = EdgeSearch(binning.edges_of(columns_[position]));
    }
  });
}

void DenseBinner::count_cells(TileReader reader, int64_t begin, int64_t end,
                              int64_t* counts) const {
  reader.select_columns(binning_.sparse_columns);
  reader.for_each_tile(begin, end, [&](int64_t first, int count) {
    alignas(64) int32_t found[kBinnedRows] = {};
    for (int64_t position = 0; position < std::ssize(binning_.sparse_columns); ++position) {
      const CodedSpan coded(binning_.columns[binning_.sparse_columns[position]]);
      with_simd(simd_, [coded, values = reader.values(position), sums = +found](auto) {
        for (int i = 0; i < kBinnedRows; ++i) sums[i] += coded.contains(values[i]) ? 1 : 0;
      });
    }
    std::copy_n(found, count, counts + (first - begin));
  });
}

void DenseBinner::bin(TileReader reader, int64_t begin, int64_t end,
                      const CodeTarget& target) const {
  reader.select_columns(columns_);
  reader.for_each_tile(begin, end, [&](int64_t first, int count) {
    const int64_t page_row = target.first_page_row + first;
    for (const ColumnBlock& block : binning_.blocks) {
      bin_block(reader, block, count, target.page.block_at(block.offset) + page_row * block.stride);
    }
    if (target.cells != nullptr) {
      append_cells(reader, count, target.next_cells + first, target.cells);
    }
  });
}

void DenseBinner::find_codes(int64_t position, const float* values, int32_t* codes) const {
  const BinnedColumn& column = binning_.columns[columns_[position]];
  if (!column.categorical) return searches_[position].find_codes(simd_, values, codes);
  with_simd(simd_, [coded = CodedSpan(column), values, codes](auto) {
    for (int i = 0; i < kBinnedRows; ++i) {
      codes[i] = static_cast<int32_t>(coded.contains(values[i]) ? values[i] : -1.0F) + 1;
    }
  });
}

void DenseBinner::bin_block(TileReader& reader, const ColumnBlock& block, int count,
                            uint8_t* rows) const {
  const int code_bytes = block.storage == Storage::kBytes ? 1 : 2;
  alignas(64) BytePlanes planes;
  alignas(64) int32_t codes[kBinnedRows];
  for (int64_t lane = 0; lane < block.columns; ++lane) {
    // The rows are fetched for writing while their codes are being found.
    for (int64_t line = 64 * lane; line < int64_t{count} * block.stride;
         line += int64_t{64} * block.columns) {
      __builtin_prefetch(rows + line, 1);
    }
    find_codes(block.first_dense + lane, reader.values(block.first_dense + lane), codes);
    with_simd(simd_, [from = +codes, to = planes + lane * code_bytes, code_bytes](auto) {
      const int32_t* __restrict found = from;
      uint8_t* __restrict low = to[0];
      for (int i = 0; i < kBinnedRows; ++i) low[i] = static_cast<uint8_t>(found[i]);
      if (code_bytes == 1) return;
      uint8_t* __restrict high = to[1];
      for (int i = 0; i < kBinnedRows; ++i) high[i] = static_cast<uint8_t>(found[i] >> 8);
    });
  }
  const int used = block.columns * code_bytes;
  std::memset(planes + used, 0, (block.stride - used) * sizeof planes[0]);
  write_block_rows(simd_, planes, block.stride, count, rows);
}

void DenseBinner::append_cells(TileReader& reader, int count, int64_t* next_cells,
                               uint32_t* cells) const {
  alignas(64) int32_t codes[kBinnedRows];
  for (auto position = std::ssize(binning_.dense_columns); position < std::ssize(columns_);
       ++position) {
    find_codes(position, reader.values(position), codes);
    const int32_t first_cell = binning_.columns[columns_[position]].first_cell;
    with_simd(simd_, [=, found = +codes](auto) {
      for_each_tile_row_where(
          count, [=](int i) { return found[i] != 0; },
          [=](int i) { cells[next_cells[i]++] = first_cell + found[i]; });
    });
  }
}

}  // namespace hornbeam::cpu
