#pragma once

#include "base/portable.h"
#include "math/elementary.h"
#include "math/gradient.h"
#include "math/kernel_list.h"
#include "math/losses/sorted.h"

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

struct MakeLeafEntries {
  const float* leaves;
  uint64_t* entries;

  HB_PORTABLE void operator()(int64_t row) const {
    entries[row] = make_entry(static_cast<uint32_t>(leaves[row]), static_cast<uint32_t>(row));
  }
};

// Runs over the sorted entries.
struct GatherFixedDerivatives {
  const uint64_t* entries;
  DerivativeTerms derivatives;
  double per_unit;
  int64_t* out;

  HB_PORTABLE void operator()(int64_t place) const {
    out[place] = static_cast<int64_t>(derivatives(load_of(entries[place])) * per_unit);
  }
};

// From running sums along the sorted entries, adds to the total of each key. Runs over keys.
struct AddTotalOfEachKey {
  SortedView sorted;
  const int64_t* running_sums;
  int64_t* totals;

  HB_PORTABLE void operator()(int64_t key) const {
    totals[key] += sum_below(key + 1) - sum_below(key);
  }

  HB_PORTABLE int64_t sum_below(int64_t key) const {
    const int64_t below =
        first_reaching(0, sorted.count, [&](int64_t place) { return sorted.key(place) >= key; });
    return below == 0 ? 0 : running_sums[below - 1];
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

using BoostingKernels =
    KernelList<MixGradients, PairUpGradients, MakeLeafEntries, GatherFixedDerivatives,
               AddTotalOfEachKey, ApplyLeafChanges, AddFixedTotals>;
using BoostingTerms = KernelList<DerivativeTerms>;

}  // namespace hornbeam
