#pragma once

#include <bit>
#include <span>
#include <vector>

#include "base/memory.h"
#include "data/binned_views.h"
#include "model/schema.h"

namespace hornbeam {

constexpr int32_t kLargestMaxBin = kShortCodes;

// With fewer columns, empty ones cost too little to be worth leaving out.
constexpr int32_t kFewestColumnsToNarrow = 1 << 16;

// The bins that a numeric column may have. Missing values take one of a byte's or short's codes.
constexpr int32_t bins_allowed(int32_t max_bin) {
  return lesser(max_bin, max_bin <= kByteCodes ? kByteCodes - 1 : kShortCodes - 1);
}

// The bytes per row of a block whose codes take this many.
constexpr int32_t block_stride(int32_t bytes) {
  return static_cast<int32_t>(greater(8U, std::bit_ceil(static_cast<uint32_t>(bytes))));
}

// The bins chosen for one column.
struct ColumnBins {
  std::vector<float> edges;  // numeric: the smallest value of each bin, ascending
  int32_t categories = 0;    // categorical: how many codes there are
  double density = 1;        // the share of rows that have a value
};

// Which of a page's stored parts a pass reads.
struct PageParts {
  std::vector<int32_t> blocks;  // ascending
  bool sparse = false;
};

// How every column is binned and stored. The same on all ranks.
struct Binning {
  Binning(Schema schema, int32_t max_bin, std::span<const ColumnBins> bins);

  Schema schema;
  int32_t max_bin;
  std::vector<BinnedColumn> columns;
  std::vector<float> edges;  // by cell, as in BinningView
  std::vector<ColumnBlock> blocks;
  std::vector<int32_t> dense_columns;   // in the order of the blocks
  std::vector<int32_t> sparse_columns;  // ascending; their cells come after all dense ones
  int64_t row_bytes = 0;                // the strides of all blocks
  int32_t first_sparse_cell = 0;
  // Hashed sparse data has millions of columns, nearly all empty. A narrowed binning leaves those
  // out: its schema, its lists and the kernels count only the others, by their places.
  int32_t data_columns;

  bool is_narrowed() const { return schema.columns < data_columns; }

  // Says that the columns are these of the data's, which ascend.
  void set_numbers(std::span<const int32_t> numbers, int32_t all);

  // Of one of the data's columns. It is schema.columns for one that is left out.
  int32_t place_of(int32_t number) const;

  // For one of the data's columns.
  std::span<const float> edges_by_number(int32_t number) const;

  int32_t cells() const { return static_cast<int32_t>(edges.size()); }

  std::span<const int32_t> columns_of(const ColumnBlock& block) const {
    return std::span(dense_columns).subspan(block.first_dense, block.columns);
  }

  // Empty if the column has no values.
  std::span<const float> edges_of(int32_t column) const {
    if (columns[column].bins == 0) return {};
    return std::span(edges).subspan(columns[column].first_cell + 1, columns[column].bins);
  }

  // Dividing rows reads one column at a time, which is far cheaper from a copy of the columns laid
  // out one by one. With many columns histograms dominate, and a copy is not worth its memory.
  // These are the strides of the blocks that are worth it: all, those of bytes, or none.
  int64_t column_copy_width() const {
    constexpr int64_t kWidest = int64_t{4} * kColumnBlockBytes;
    if (row_bytes <= kWidest) return row_bytes;
    return byte_block_width() <= kWidest ? byte_block_width() : 0;
  }

  // The strides of the blocks of bytes, which come first.
  int64_t byte_block_width() const;

  // The parts that hold these columns. Those that the binning lacks are passed over.
  PageParts parts_holding(std::span<const int32_t> wanted) const;

  PageParts all_parts() const;

  int32_t column_of_sparse_cell(uint32_t cell) const;

  BinningView view() const { return {columns.data(), edges.data(), schema.columns}; }
};

}  // namespace hornbeam
