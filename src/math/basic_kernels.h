#pragma once

#include "base/portable.h"
#include "math/kernel_list.h"

namespace hornbeam {

struct FillFloats {
  float* out;
  float value;

  HB_PORTABLE void operator()(int64_t index) const { out[index] = value; }
};

struct AddConstant {
  float* out;
  float value;

  HB_PORTABLE void operator()(int64_t index) const { out[index] += value; }
};

struct AddScaled {
  const float* values;
  float* out;
  float factor;

  HB_PORTABLE void operator()(int64_t index) const { out[index] += factor * values[index]; }
};

// Turns planes into the row-major layout that callers expect. Runs over rows.
template <class T>
struct PlanesToRows {
  const T* planes;
  T* out;
  int64_t rows;
  int32_t columns;

  HB_PORTABLE void operator()(int64_t row) const {
    for (int32_t column = 0; column < columns; ++column) {
      out[row * columns + column] = planes[column * rows + row];
    }
  }
};

struct AddOffset {
  const int64_t* values;
  int64_t* out;
  int64_t offset;

  HB_PORTABLE void operator()(int64_t index) const { out[index] = values[index] + offset; }
};

struct StoredTerms {
  const double* values;

  HB_PORTABLE double operator()(int64_t index) const { return values[index]; }
};

// The weights, or 1 for each that is positive.
struct WeightTerms {
  const float* weights;
  bool count_only;

  HB_PORTABLE double operator()(int64_t row) const {
    return count_only && weights[row] > 0 ? 1 : weights[row];
  }
};

using BasicKernels = KernelList<FillFloats, AddConstant, AddScaled, PlanesToRows<float>, AddOffset>;
using BasicTerms = KernelList<StoredTerms, WeightTerms>;

}  // namespace hornbeam
