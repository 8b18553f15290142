#pragma once

#include "base/portable.h"
#include "math/exact_sum.h"
#include "math/gradient.h"
#include "math/kernel_list.h"

// The array kernels of the boosting loop and of leaf refresh.
namespace hornbeam {

struct PairUpGradients {
  const float* gradients;
  const float* hessians;
  GradientPair* out;

  HB_PORTABLE void operator()(int64_t index) const {
    out[index] = {gradients[index], hessians[index]};
  }
};

struct KeyRowsByLeaf {
  const float* leaves;
  uint64_t* keys;
  uint32_t* rows;

  HB_PORTABLE void operator()(int64_t row) const {
    keys[row] = static_cast<uint32_t>(leaves[row]);
    rows[row] = static_cast<uint32_t>(row);
  }
};

struct GatherDerivative {
  const GradientPair* pairs;
  const uint32_t* rows;
  bool hessian;
  double* out;

  HB_PORTABLE void operator()(int64_t index) const {
    const GradientPair pair = pairs[rows[index]];
    out[index] = hessian ? pair.hessian : pair.gradient;
  }
};

struct CutIntoLimbs {
  const double* values;
  double scale;
  int64_t* high;
  int64_t* low;

  HB_PORTABLE void operator()(int64_t index) const {
    ExactSum term;
    term.add(values[index] * scale);
    high[index] = term.high;
    low[index] = term.low;
  }
};

// From running sums over ascending keys, the sum for each key. Runs over keys.
struct TotalOfEachKey {
  const uint64_t* keys;
  const int64_t* running_sums;
  int64_t count;
  int64_t* out;

  HB_PORTABLE void operator()(int64_t key) const { out[key] = sum_below(key + 1) - sum_below(key); }

  HB_PORTABLE int64_t sum_below(int64_t key) const {
    int64_t below = 0;
    for (int64_t end = count; below < end;) {
      const int64_t middle = (below + end) / 2;
      if (keys[middle] < static_cast<uint64_t>(key)) {
        below = middle + 1;
      } else {
        end = middle;
      }
    }
    return below == 0 ? 0 : running_sums[below - 1];
  }
};

using BoostingKernels =
    KernelList<PairUpGradients, KeyRowsByLeaf, GatherDerivative, CutIntoLimbs, TotalOfEachKey>;

}  // namespace hornbeam
