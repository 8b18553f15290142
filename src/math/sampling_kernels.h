#pragma once

#include "base/random.h"
#include "math/fixed_point.h"
#include "math/kernel_list.h"

namespace hornbeam {

// How much each row matters to gradient-based sampling: sqrt(g^2 + 0.1 h^2) over its outputs.
struct RowImportance {
  const GradientPair* gradients;
  double* out;
  int64_t rows;
  int32_t outputs;

  HB_PORTABLE void operator()(int64_t row) const {
    double squares = 0;
    for (int32_t plane = 0; plane < outputs; ++plane) {
      const double gradient = gradients[plane * rows + row].gradient;
      const double hessian = gradients[plane * rows + row].hessian;
      squares += gradient * gradient + 0.1 * hessian * hessian;
    }
    out[row] = __builtin_sqrt(squares);
  }
};

// Separates the importances below a threshold from a count of the others.
struct SplitImportance {
  const double* importances;
  double* below;
  double* not_below;
  double threshold;

  HB_PORTABLE void operator()(int64_t row) const {
    below[row] = importances[row] < threshold ? importances[row] : 0;
    not_below[row] = importances[row] < threshold ? 0 : 1;
  }
};

// Copies one plane of gradients, with zeros for the rows that are not drawn.
struct DrawRows {
  const GradientPair* gradients;
  GradientPair* out;
  RandomKey key;
  int64_t first_global_row;
  double rate;

  HB_PORTABLE void operator()(int64_t row) const {
    const float kept = key.child(first_global_row + row).uniform() < rate ? 1 : 0;
    out[row] = {gradients[row].gradient * kept, gradients[row].hessian * kept};
  }
};

// The same with a chance of importance / threshold, which the rows drawn are divided by.
struct DrawRowsByImportance {
  DrawRows rows;
  const double* importances;
  double threshold;

  HB_PORTABLE void operator()(int64_t row) const {
    const double chance = importances[row] < threshold ? importances[row] / threshold : 1;
    const bool drawn = rows.key.child(rows.first_global_row + row).uniform() < chance;
    const double factor = drawn ? 1 / chance : 0;
    rows.out[row] = {static_cast<float>(rows.gradients[row].gradient * factor),
                     static_cast<float>(rows.gradients[row].hessian * factor)};
  }
};

// Appends the plane whose hessians count the rows that take part.
struct CountRows {
  GradientPair* gradients;
  int64_t rows;
  int32_t outputs;

  HB_PORTABLE void operator()(int64_t row) const {
    gradients[outputs * rows + row] = {0, takes_part(gradients, rows, outputs, row) ? 1.0F : 0.0F};
  }
};

using SamplingKernels =
    KernelList<RowImportance, SplitImportance, DrawRows, DrawRowsByImportance, CountRows>;

}  // namespace hornbeam
