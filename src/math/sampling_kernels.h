#pragma once

#include "base/random.h"
#include "math/fixed_point.h"
#include "math/kernel_list.h"

namespace hornbeam {

// Gradients of one run of a rank's rows, in planes that are `stride` apart.
struct SampledRun {
  const GradientPair* gradients;
  int64_t stride;
  int32_t outputs;
  int64_t first_global_row;

  // How much a row matters to gradient-based sampling: sqrt(g^2 + 0.1 h^2) over its outputs.
  HB_PORTABLE double importance(int64_t row, int32_t planes) const {
    double squares = 0;
    for (int32_t plane = 0; plane < planes; ++plane) {
      const double gradient = gradients[plane * stride + row].gradient;
      const double hessian = gradients[plane * stride + row].hessian;
      squares += gradient * gradient + 0.1 * hessian * hessian;
    }
    return __builtin_sqrt(squares);
  }
};

// Cuts the whole data into stretches of `spacing` rows, and draws one row from each. Writes the
// importance of those that lie in the run. Runs over stretches.
struct ProbeImportances {
  SampledRun run;
  int64_t rows;
  int64_t spacing;
  RandomKey key;
  double* out;

  HB_PORTABLE int64_t global_row(int64_t stretch) const {
    return stretch * spacing + static_cast<int64_t>(key.child(stretch).all_bits() % spacing);
  }

  HB_PORTABLE void operator()(int64_t stretch) const {
    const int64_t row = global_row(stretch) - run.first_global_row;
    if (row >= 0 && row < rows) out[stretch] = run.importance(row, run.outputs);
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

// The same for all planes, with a chance of importance / threshold, which the rows drawn are
// divided by. Loops over rows vectorise only if the compiler knows that there is one plane.
template <bool kHasOnePlane>
struct DrawRowsByImportance {
  SampledRun run;
  GradientPair* out;
  RandomKey key;
  double threshold;

  HB_PORTABLE void operator()(int64_t row) const {
    const int32_t planes = kHasOnePlane ? 1 : run.outputs;
    const double importance = run.importance(row, planes);
    const bool drawn = key.child(run.first_global_row + row).uniform() * threshold < importance;
    const double factor = !drawn ? 0 : importance < threshold ? threshold / importance : 1;
    for (int32_t plane = 0; plane < planes; ++plane) {
      const int64_t at = plane * run.stride + row;
      out[at].gradient = static_cast<float>(run.gradients[at].gradient * factor);
      out[at].hessian = static_cast<float>(run.gradients[at].hessian * factor);
    }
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

using SamplingKernels = KernelList<ProbeImportances, DrawRows, DrawRowsByImportance<true>,
                                   DrawRowsByImportance<false>, CountRows>;

}  // namespace hornbeam
