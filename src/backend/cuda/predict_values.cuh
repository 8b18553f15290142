#pragma once

#include "data/binned_views.h"
#include "data/views.h"

// Each of these reads a row's value in a forest's n-th used column.
namespace hornbeam::cuda::scoring {

struct FloatValues {
  struct alignas(16) Column {
    const float* values;
    int64_t step;
  };
  const Column* columns;

  __device__ float operator()(int64_t row, int32_t used) const {
    const Column column = columns[used];
    return column.values[row * column.step];
  }
};

struct AnyValues {
  const ColumnView* columns;

  __device__ float operator()(int64_t row, int32_t used) const {
    return columns[used].values.data != nullptr ? columns[used].at(row) : missing_value();
  }
};

struct SparseValues {
  SparseView rows;
  const int32_t* columns;

  __device__ float operator()(int64_t row, int32_t used) const {
    return rows.at(row, columns[used]);
  }
};

struct BinnedValues {
  PageView page;
  BinningView binning;
  const int32_t* columns;

  __device__ float operator()(int64_t row, int32_t used) const {
    const int32_t index = columns[used];
    if (index >= binning.column_count) return missing_value();
    const BinnedColumn& column = binning.columns[index];
    return binning.edges[column.first_cell + page.code(row, column)];
  }
};

}  // namespace hornbeam::cuda::scoring
