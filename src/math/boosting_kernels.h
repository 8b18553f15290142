#pragma once

#include "base/portable.h"
#include "math/elementary.h"
#include "math/gradient.h"
#include "math/kernel_list.h"

// The array kernels of the boosting loop, of leaf refresh and of dropout.
namespace hornbeam {

struct PairUpGradients {
  const float* gradients;
  const float* hessians;
  GradientPair* out;

  HB_PORTABLE void operator()(int64_t index) const {
    out[index] = {gradients[index], hessians[index]};
  }
};

struct DerivativeTerms {
  const GradientPair* pairs;
  bool hessian;

  HB_PORTABLE double operator()(int64_t row) const {
    return hessian ? pairs[row].hessian : pairs[row].gradient;
  }
};

template <class Number>
struct AddLeafValues {
  const Number* leaves;
  const float* values;  // `stride` apart
  int32_t stride;
  float* margins;

  HB_PORTABLE void operator()(int64_t row) const {
    margins[row] += values[static_cast<int64_t>(leaves[row]) * stride];
  }
};

// What one leaf adds to one output, for the kernels of dropout.
struct LeafChange {
  int64_t total;  // to the fixed-point sum of all trees
  float dropped;  // to the sum of those left out
};

// Takes the leaves that the rows reach in several trees, all of which add to this output.
struct ApplyLeafChanges {
  static constexpr int64_t kGrain = 4096;

  const float* leaves;  // a plane for each tree
  int64_t rows;
  int32_t trees;
  const LeafChange* changes;  // `stride` for each tree
  int64_t stride;
  int64_t* totals;
  float* margins;

  HB_PORTABLE void operator()(int64_t row) const {
    int64_t total = totals[row];
    float margin = margins[row];
    for (int32_t tree = 0; tree < trees; ++tree) {
      const LeafChange& change =
          changes[tree * stride + static_cast<int32_t>(leaves[tree * rows + row])];
      total += change.total;
      margin -= change.dropped;
    }
    totals[row] = total;
    margins[row] = margin;
  }
};

struct AddFixedTotals {
  const int64_t* totals;
  double unit;
  float* margins;

  HB_PORTABLE void operator()(int64_t index) const {
    margins[index] = static_cast<float>(margins[index] + static_cast<double>(totals[index]) * unit);
  }
};

// One plane from a signed sum of several, scaled so that gains keep their size. Runs over rows.
struct MixGradients {
  const GradientPair* planes;
  int64_t rows;
  int32_t outputs;
  const float* signs;
  GradientPair* out;

  HB_PORTABLE void operator()(int64_t row) const {
    double gradient = 0;
    double hessian = 0;
    for (int32_t output = 0; output < outputs; ++output) {
      gradient += signs[output] * planes[output * rows + row].gradient;
      hessian += planes[output * rows + row].hessian;
    }
    out[row].gradient = static_cast<float>(gradient / portable_sqrt(static_cast<double>(outputs)));
    out[row].hessian = static_cast<float>(hessian / outputs);
  }
};

using BoostingKernels = KernelList<MixGradients, PairUpGradients, AddLeafValues<float>,
                                   AddLeafValues<int32_t>, ApplyLeafChanges, AddFixedTotals>;
using BoostingTerms = KernelList<DerivativeTerms>;

}  // namespace hornbeam
