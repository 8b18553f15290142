#pragma once

#include "backend/cuda/block.cuh"
#include "compute/split_search.h"

// The steps of searching one column, by a whole warp.
namespace hornbeam::cuda {

// The work of accumulate_column on one histogram.
__device__ __forceinline__ void accumulate_in_warp(const ColumnUpdate& cells, int32_t bins) {
  constexpr int kSteps = 4;  // whose loads are in flight together
  const int32_t lane = threadIdx.x % kWarp;
  GradientSum before{};
  for (int32_t first = 0; first <= bins; first += kSteps * kWarp) {
    GradientSum fresh[kSteps];
    GradientSum parents[kSteps];
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const int32_t code = first + step * kWarp + lane;
      const bool is_bin = code > 0 && code <= bins;
      fresh[step] = is_bin ? cells.built[code] : GradientSum{};
      parents[step] = is_bin && cells.derived != nullptr ? cells.derived[code] : GradientSum{};
    }
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      if (first + step * kWarp > bins) break;
      const GradientSum running = before + warp_running_sum(fresh[step]);
      before = of_last_lane(running);
      const int32_t code = first + step * kWarp + lane;
      if (code > bins) continue;
      cells.built[code] = running;
      if (cells.derived != nullptr) cells.derived[code] = parents[step] - running;
    }
  }
}

// For a node with one output: rules out most thresholds by an upper bound on their scores, taken in
// floats and in the units of the fixed-point sums. NodeSearch judges the rest.
class ThresholdScreen {
 public:
  __device__ ThresholdScreen(const TreeView& tree, const NodeSearch& search)
      : search_(search), total_(search.total(0)) {
    const FixedScale scale = tree.scales[0];
    // A smaller lambda only loosens the bound, and keeps it in range.
    lambda_ =
        static_cast<float>(lesser(tree.rules.regularisation.lambda * scale.per_hessian, 0x1p60));
    lightest_ =
        static_cast<float>(greater(1.0, tree.rules.min_child_weight * scale.per_hessian) * kMargin);
    per_score_ = scale.per_gradient * scale.per_gradient * scale.hessian_unit * kMargin;
  }

  // Each lane has a best of its own.
  __device__ void search(int32_t index, const BinnedColumn& column, Split& best) const {
    constexpr int kSteps = kByteCodes / kWarp;
    const GradientSum* running = search_.running(column, 0);
    const GradientSum missing = search_.missing(column, 0);
    const bool any_missing = search_.has_missing(column);
    for (int32_t tile = 0; tile < column.bins; tile += kSteps * kWarp) {
      const int32_t first = tile + threadIdx.x % kWarp;
      float bounds[kSteps];
#pragma unroll
      for (int step = 0; step < kSteps; ++step) {
        // The first running sum is zero, which rules itself out unless some values are missing.
        const int32_t last_left = first + step * kWarp;
        const GradientSum left = running[last_left < column.bins ? last_left : 0];
        bounds[step] = bound(left);
        if (any_missing) bounds[step] = fmaxf(bounds[step], bound(left + missing));
        if (last_left >= column.bins) bounds[step] = kRuledOut;
      }
      // Those with the highest bounds are tried first, so that their scores rule others out.
      while (true) {
        int top_step = 0;
        float top = bounds[0];
#pragma unroll
        for (int step = 1; step < kSteps; ++step) {
          if (bounds[step] > top) top = bounds[step], top_step = step;
        }
        const bool is_hopeful = top >= to_beat(best);
        if (!__any_sync(kAllLanes, is_hopeful)) break;
        if (is_hopeful) {
          search_.try_code(index, column, first + top_step * kWarp + 1, any_missing, best);
        }
#pragma unroll
        for (int step = 0; step < kSteps; ++step) {
          if (step == top_step) bounds[step] = kRuledOut;
        }
      }
    }
  }

 private:
  static constexpr double kMargin = 1 - 0x1p-18;  // well above the rounding of a bound
  static constexpr float kRuledOut = -1;

  __device__ float bound(GradientSum left) const {
    const GradientSum right = total_ - left;
    const auto left_gradient = static_cast<float>(left.gradient);
    const auto left_hessian = static_cast<float>(left.hessian);
    const auto right_gradient = static_cast<float>(right.gradient);
    const auto right_hessian = static_cast<float>(right.hessian);
    const float score = __fdividef(left_gradient * left_gradient, left_hessian + lambda_) +
                        __fdividef(right_gradient * right_gradient, right_hessian + lambda_);
    return fminf(left_hessian, right_hessian) >= lightest_ ? score : kRuledOut;
  }

  // The score of the warp's best.
  __device__ float to_beat(const Split& best) const {
    const auto mine = static_cast<float>((search_.parent_score() + best.gain) * per_score_);
    return warp_reduce(fmaxf(mine, 0), [](float a, float b) { return fmaxf(a, b); });
  }

  const NodeSearch& search_;
  GradientSum total_;
  float lambda_;
  float lightest_;
  double per_score_;
};

}  // namespace hornbeam::cuda
