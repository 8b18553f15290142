#pragma once

#include "compute/batch_view.h"
#include "math/gradient.h"
#include "math/kernel_list.h"
#include "math/routing.h"

// The kernels of the linear booster. A missing value counts as 0.
namespace hornbeam {

// Runs over rows.
struct AddLinearTerms {
  static constexpr int64_t kGrain = 1024;

  BatchView batch;
  const int32_t* used_columns;  // of a dense batch
  int64_t used_count;
  const float* weights;  // one output's, by the batch's columns
  int32_t columns;       // that have weights
  float bias;
  float* margins;

  HB_PORTABLE void operator()(int64_t row) const {
    double sum = bias;
    batch.for_each_value(row, used_columns, used_count, [&](int32_t column, float value) {
      if (column < columns) sum += static_cast<double>(as_feature(value)) * weights[column];
    });
    margins[row] = static_cast<float>(margins[row] + sum);
  }
};

// The rows that have a value in one column. The kernels below run over those.
struct ColumnEntries {
  const uint32_t* rows;  // null if every row has one
  const float* values;   // null for the bias, whose values are 1

  HB_PORTABLE int64_t row(int64_t entry) const { return rows == nullptr ? entry : rows[entry]; }
  HB_PORTABLE double value(int64_t entry) const { return values == nullptr ? 1 : values[entry]; }
};

// The terms of the loss's first or second derivative in the column's weight.
struct WeightDerivativeTerms {
  ColumnEntries column;
  const GradientPair* pairs;
  bool is_second;

  HB_PORTABLE double operator()(int64_t entry) const {
    const GradientPair pair = pairs[column.row(entry)];
    const double value = column.value(entry);
    const double term = is_second ? pair.hessian * value * value : pair.gradient * value;
    return pair.hessian < 0 ? 0 : term;
  }
};

// Moves the gradients as a change of the column's weight would, if the loss were quadratic.
struct ShiftGradients {
  ColumnEntries column;
  GradientPair* pairs;
  double change;

  HB_PORTABLE void operator()(int64_t entry) const {
    GradientPair& pair = pairs[column.row(entry)];
    pair.gradient = static_cast<float>(pair.gradient + pair.hessian * column.value(entry) * change);
  }
};

using LinearKernels = KernelList<AddLinearTerms, ShiftGradients>;
using LinearTerms = KernelList<WeightDerivativeTerms>;

}  // namespace hornbeam
