#pragma once

#include "data/binned_views.h"
#include "data/views.h"

namespace hornbeam {

// A Batch as kernels see it.
struct BatchView {
  int64_t rows;
  const ColumnView* columns;  // null if sparse
  SparseView sparse;

  HB_PORTABLE bool is_sparse() const { return sparse.row_starts != nullptr; }

  // Calls visit(column, value) for the present values of a row, in order: all of a sparse row's, or
  // those of a dense row that are in the listed columns.
  template <class Visit>
  HB_PORTABLE void for_each_value(int64_t row, const int32_t* listed, int64_t listed_count,
                                  Visit visit) const {
    const int64_t end = is_sparse() ? sparse.row_starts[row + 1] : listed_count;
    for (int64_t at = is_sparse() ? sparse.row_starts[row] : 0; at < end; ++at) {
      const int32_t column = is_sparse() ? sparse.columns[at] : listed[at];
      const float value = is_sparse() ? sparse.entries.at(at) : columns[column].at(row);
      if (!is_missing(value)) visit(column, value);
    }
  }
};

// Bins all of a sparse row, whose dense codes start as zeros, or a dense row's sparse columns.
struct EntryBinner {
  BatchView batch;
  BinningView binning;
  const int32_t* sparse_columns;
  int64_t sparse_column_count;
  PageView page;
  int64_t first_page_row;

  // Writes the dense codes, and calls emit(cell) for the others.
  template <class Emit>
  HB_PORTABLE void bin(int64_t row, Emit emit) const {
    batch.for_each_value(row, sparse_columns, sparse_column_count, [&](int32_t index, float value) {
      const BinnedColumn& column = binning.columns[index];
      const int32_t code = code_of(value, column, binning.edges);
      if (code == 0) return;
      if (column.storage == Storage::kSparse) {
        emit(static_cast<uint32_t>(column.first_cell + code));
      } else {
        page.set_dense_code(first_page_row + row, column, code);
      }
    });
  }
};

}  // namespace hornbeam
