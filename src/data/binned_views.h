#pragma once

#include "base/portable.h"
#include "math/float_bits.h"

// code:  what a value is stored as. 0 is missing; 1 to `bins` are the bins or categories, in order.
// cell:  a position in a histogram. Each column has one per code, from its `first_cell` on.
// block: a column block, which is some dense columns that are stored together, row by row.
namespace hornbeam {

enum class Storage : uint8_t {
  kBytes,
  kShorts,
  kSparse,  // present values only, as cells in compressed rows
  kNone,    // the column has no values
};

// A row of a block is at most one GPU memory sector, and a block of bytes has a shared-memory bank
// for each column.
constexpr int32_t kColumnBlockBytes = 32;
constexpr int32_t kByteCodes = 256;
constexpr int32_t kShortCodes = 65536;

struct ColumnBlock {
  Storage storage;
  int32_t first_dense;  // its columns are those from this position of Binning::dense_columns on
  int32_t columns;
  int32_t stride;  // bytes per row: 8, 16 or 32. Unused ones are 0.
  int64_t offset;  // the strides of the blocks before it
  int32_t first_cell;
  int32_t cells;
};

struct BinnedColumn {
  int32_t first_cell;
  int32_t bins;
  Storage storage;
  bool categorical;
  uint8_t stride;  // with `byte` and `offset`, places a dense column within its block's rows
  uint8_t byte;
  int32_t number;  // in the data: see Binning::data_columns
  int64_t offset;
};

struct BinningView {
  const BinnedColumn* columns;
  // By cell: the smallest value of each bin, or the category's code. NaN for code 0.
  const float* edges;
  int32_t column_count;
};

// The plain definition of binning. A category that the column has no bin for counts as missing.
HB_PORTABLE int32_t code_of(float value, const BinnedColumn& column, const float* edges) {
  if (is_missing(value) || column.bins == 0) return 0;
  if (column.categorical) {
    const bool known = value >= 0 && value < static_cast<float>(column.bins);
    return known ? static_cast<int32_t>(value) + 1 : 0;
  }
  const float* column_edges = edges + column.first_cell;
  int32_t code = 1;
  for (int32_t span = column.bins; span > 1; span -= span / 2) {
    code += column_edges[code + span / 2] <= value ? span / 2 : 0;
  }
  return code;
}

struct PageView {
  int64_t rows;
  int64_t padded_rows;
  uint8_t* dense;
  const int64_t* row_starts;  // of `cells`; null if no column is sparse
  const uint32_t* cells;      // ascending within each row

  HB_PORTABLE uint8_t* block_at(int64_t offset) const { return dense + offset * padded_rows; }

  HB_PORTABLE uint8_t* address(int64_t row, const BinnedColumn& column) const {
    return block_at(column.offset) + row * column.stride + column.byte;
  }

  // Where a dense column starts in a copy of the page that is laid out column by column.
  HB_PORTABLE int64_t column_copy_offset(const BinnedColumn& column) const {
    return (column.offset + column.byte) * padded_rows;
  }

  HB_PORTABLE int32_t code(int64_t row, const BinnedColumn& column) const {
    if (column.storage == Storage::kBytes) return *address(row, column);
    if (column.storage == Storage::kShorts) {
      return *reinterpret_cast<const uint16_t*>(address(row, column));
    }
    if (column.storage == Storage::kNone) return 0;
    const auto first_cell = static_cast<uint32_t>(column.first_cell);
    const int64_t end = row_starts[row + 1];
    int64_t entry = row_starts[row];
    if (entry == end) return 0;
    for (int64_t span = end - entry; span > 1; span -= span / 2) {
      entry += cells[entry + span / 2] <= first_cell + column.bins ? span / 2 : 0;
    }
    const uint32_t code = cells[entry] - first_cell;
    return code <= static_cast<uint32_t>(column.bins) ? static_cast<int32_t>(code) : 0;
  }

  HB_PORTABLE void set_dense_code(int64_t row, const BinnedColumn& column, int32_t code) const {
    if (column.storage == Storage::kBytes) {
      *address(row, column) = static_cast<uint8_t>(code);
    } else {
      *reinterpret_cast<uint16_t*>(address(row, column)) = static_cast<uint16_t>(code);
    }
  }
};

}  // namespace hornbeam
