#pragma once

#include "data/fingerprint_kernel.h"
#include "data/views.h"
#include "math/kernel_list.h"

// The array kernels that read what a user passes in.
namespace hornbeam {

// Copies integers without the rounding that float32 would cause.
struct ReadWholeNumbers {
  static constexpr int64_t kNotWhole = INT64_MIN;

  ColumnView column;
  int64_t* out;

  HB_PORTABLE void operator()(int64_t row) const {
    const ArrayView values = column.values;
    bool whole = !column.is_null(row);
    if (values.type == ValueType::kFloat32 || values.type == ValueType::kFloat64) {
      const auto value = values.at<double>(row);
      whole = whole && value > -0x1p63 && value < 0x1p63 &&
              value == static_cast<double>(static_cast<int64_t>(value));
    }
    out[row] = whole ? values.at<int64_t>(row) : int64_t{kNotWhole};
  }
};

// Gives each row its query's value. Runs over queries.
struct SpreadOverQueries {
  static constexpr int64_t kGrain = 256;

  const int64_t* query_starts;
  const float* values;
  float* out;

  HB_PORTABLE void operator()(int64_t query) const {
    for (int64_t row = query_starts[query]; row < query_starts[query + 1]; ++row) {
      out[row] = values[query];
    }
  }
};

using FieldKernels = KernelList<ReadWholeNumbers, SpreadOverQueries, FingerprintTiles>;

}  // namespace hornbeam
