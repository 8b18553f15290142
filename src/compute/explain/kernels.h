#pragma once

#include <span>
#include <vector>

#include "compute/arrays.h"
#include "compute/explain/records.h"
#include "data/page.h"
#include "data/table.h"

namespace hornbeam {

// Where one of a model's columns lies in the data.
struct WantedColumn {
  int32_t position;  // -1 if the data lacks it
  int32_t codes;     // how many of the data's category codes need translating; often 0
  int64_t first_code;
};

// Copies some rows' wanted columns to the start of packed rows, with the model's category codes.
struct TileWriter {
  const WantedColumn* wanted;
  int64_t wanted_count;
  const int32_t* known_codes;
  const int32_t* index_of;  // in `wanted`, by column of the data, or -1; only for sparse rows
  int32_t data_columns;
  Tiled<float> tiles;
  int64_t first_row;  // of the tiles

  HB_PORTABLE float translated(int64_t index, float value) const {
    const WantedColumn column = wanted[index];
    if (column.codes == 0) return as_feature(value);
    if (!(value >= 0 && value < static_cast<float>(column.codes))) return missing_value();
    const int32_t code = known_codes[column.first_code + static_cast<int32_t>(value)];
    return code >= 0 ? static_cast<float>(code) : missing_value();
  }

  // read(position) gives the row's value in a column of the data.
  template <class Read>
  HB_PORTABLE void gather(int64_t row, const Read& read) const {
    float* out = tiles.of(first_row + row);
    for (int64_t index = 0; index < wanted_count; ++index) {
      const int32_t position = wanted[index].position;
      out[index * tiles.lanes] = position < 0 ? missing_value() : translated(index, read(position));
    }
  }

  HB_PORTABLE void write(int64_t row, const ColumnView* columns) const {
    gather(row, [&](int32_t position) { return columns[position].at(row); });
  }

  HB_PORTABLE void write(int64_t row, const SparseView& sparse) const {
    gather(row, [](int32_t) { return missing_value(); });
    float* out = tiles.of(first_row + row);
    for (int64_t entry = sparse.row_starts[row]; entry < sparse.row_starts[row + 1]; ++entry) {
      const int32_t position = sparse.columns[entry];
      const int32_t index = position < data_columns ? index_of[position] : -1;
      if (index >= 0) out[index * tiles.lanes] = translated(index, sparse.entries.at(entry));
    }
  }

  struct PageRows {
    PageView page;
    BinningView binning;
    int64_t first_row;
  };

  HB_PORTABLE void write(int64_t row, const PageRows& rows) const {
    gather(row, [&](int32_t position) {
      const BinnedColumn& column = rows.binning.columns[position];
      return rows.binning.edges[column.first_cell + rows.page.code(rows.first_row + row, column)];
    });
  }
};

// Turns one output's sums into floats, in a result that starts as zeros.
struct ResultWriter {
  Tiled<const int64_t> sums;
  SumLayout layout;
  const int32_t* used_columns;
  int64_t used_count;  // the other players' credit has been shared out
  int64_t columns;     // the model's
  bool square;         // a matrix for each row, whose diagonal holds what the pairs leave over
  double unit;
  double bias;                // beyond what its sum holds
  const float* base_margins;  // may be null
  float* out;
  int64_t row_stride;

  // `used` counts the used columns, and then the bias.
  HB_PORTABLE void write(int64_t row, int64_t used) const {
    const int64_t index = used < used_count ? used : layout.bias();
    const int64_t* own = sums.of(row);
    const int64_t column = index == layout.bias() ? columns : used_columns[index];
    float* line = out + row * row_stride + (square ? column * (columns + 1) : 0);
    double total = static_cast<double>(own[index * sums.lanes]) * unit;
    if (index == layout.bias()) {
      total += base_margins == nullptr ? bias : bias + base_margins[row];
    } else if (layout.pairs) {
      for (int64_t other = 0; other < used_count; ++other) {
        if (other == index) continue;
        const double half =
            static_cast<double>(own[layout.pair(index, other) * sums.lanes]) * unit * 0.5;
        line[used_columns[other]] = static_cast<float>(half);
        total -= half;
      }
    }
    line[column] = static_cast<float>(total);
  }
};

// One device's kernels for explanations. As with a Backend, it serves one thread at a time, and
// whatever it is given lies in its memory unless said otherwise.
class ExplainKernels {
 public:
  virtual ~ExplainKernels() = default;
  virtual Memory& memory() const = 0;
  virtual Arrays& arrays() = 0;

  // About how many rows, and bytes of arrays, to work on at once.
  struct RunSize {
    int64_t rows;
    int64_t bytes;
  };
  virtual RunSize best_run_size() const = 0;

  virtual void read(const TileWriter& writer, const Batch& batch) = 0;

  // Those parts of the page may lie in a file.
  virtual void read(const TileWriter& writer, const BinnedMatrix& matrix, const Page& page,
                    const PageParts& parts, int64_t first_row, int64_t rows) = 0;

  // `walks` is the host's copy of those that the pass's trees begin with.
  virtual void add(const ExplainPass& pass, std::span<const Walk> walks) = 0;

  virtual void write(const ResultWriter& writer, int64_t rows) = 0;
};

}  // namespace hornbeam
