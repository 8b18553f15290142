#pragma once

#include "math/elementary.h"
#include "math/kernel_list.h"
#include "math/losses/pointwise.h"

// Several quantiles or expectiles of one label must not cross.
namespace hornbeam {

// An insertion sort, since a row's quantiles are few and nearly in order.
struct SortWithinRows {
  float* planes;
  int64_t rows;
  int32_t outputs;

  HB_PORTABLE void operator()(int64_t row) const {
    float* values = planes + row;
    for (int32_t next = 1; next < outputs; ++next) {
      const float value = values[next * rows];
      int32_t place = next;
      for (; place > 0 && value < values[(place - 1) * rows]; --place) {
        values[place * rows] = values[(place - 1) * rows];
      }
      values[place * rows] = value;
    }
  }
};

// The first margin is the first expectile. Each later margin m puts its expectile
// kLeastExpectileGap + softplus(m) above the one before. Model files depend on the constant.
constexpr float kLeastExpectileGap = 1e-6F;

// Turns one plane of margins into expectiles, given the plane before it.
struct StackExpectile {
  const float* previous;
  float* values;

  HB_PORTABLE void operator()(int64_t row) const {
    values[row] = previous[row] + (kLeastExpectileGap + softplus(values[row]));
  }
};

// A margin moves its own expectile and all later ones, at the rate sigmoid(margin) unless it is the
// first. `pairs` holds derivatives in the expectiles, and receives those in the margins.
struct ChainExpectiles {
  const float* margins;
  GradientPair* pairs;
  int64_t rows;
  int32_t outputs;

  HB_PORTABLE void operator()(int64_t row) const {
    float gradient = 0;
    float hessian = 0;
    for (int32_t output = outputs - 1; output >= 0; --output) {
      const int64_t index = output * rows + row;
      gradient += pairs[index].gradient;
      hessian += pairs[index].hessian;
      const float rate = output == 0 ? 1 : sigmoid(margins[index]);
      pairs[index] = {rate * gradient, rate * rate * hessian};
    }
  }
};

struct ScalePairs {
  GradientPair* pairs;
  float factor;

  HB_PORTABLE void operator()(int64_t row) const {
    store_weighted(pairs[row], pairs[row].gradient, pairs[row].hessian, factor);
  }
};

using OrderedOutputKernels =
    KernelList<SortWithinRows, StackExpectile, ChainExpectiles, ScalePairs>;

}  // namespace hornbeam
