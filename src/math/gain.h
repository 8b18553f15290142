#pragma once

#include "base/portable.h"

// Leaf weights and gains of the second-order objective
//   G w + (H + lambda) w^2 / 2 + alpha |w|,
// where G and H are a node's sums of gradients and hessians.
namespace hornbeam {

struct NodeSums {
  double gradient;
  double hessian;
};

// The weights that monotone constraints leave open to a node.
struct WeightBounds {
  double lowest = -__builtin_huge_val();
  double highest = __builtin_huge_val();
};

struct Regularisation {
  double lambda;
  double alpha;
  double max_delta_step;  // 0 for no limit
  bool bounded;           // whether WeightBounds can be finite

  HB_PORTABLE double shrunk(double gradient) const {
    return gradient - clamped(gradient, -alpha, alpha);
  }

  HB_PORTABLE double weight(NodeSums sums, WeightBounds bounds) const {
    double best = sums.hessian > 0 ? (0 - shrunk(sums.gradient)) / (sums.hessian + lambda) : 0;
    if (max_delta_step > 0) best = clamped(best, -max_delta_step, max_delta_step);
    return clamped(best, bounds.lowest, bounds.highest);
  }

  // Twice the fall in the objective that `weight` brings. A gain is the children's less the
  // parent's.
  HB_PORTABLE double score_at(NodeSums sums, double weight) const {
    const double size = weight < 0 ? -weight : weight;
    return -(2 * sums.gradient * weight + (sums.hessian + lambda) * weight * weight +
             2 * alpha * size);
  }

  // Never above G^2 / (H + lambda), which lets a search rule candidates out cheaply.
  HB_PORTABLE double score(NodeSums sums, WeightBounds bounds) const {
    if (bounded || max_delta_step > 0) return score_at(sums, weight(sums, bounds));
    const double gradient = shrunk(sums.gradient);
    return sums.hessian > 0 ? gradient * gradient / (sums.hessian + lambda) : 0;
  }
};

// The children's weights at a split on a column whose constraint is `direction` (-1, 0 or 1).
// Children that are out of order both take their parent's weight.
struct ChildWeights {
  double left;
  double right;
  bool out_of_order;

  HB_PORTABLE ChildWeights(const Regularisation& rules, NodeSums left_sums, NodeSums right_sums,
                           WeightBounds bounds, int direction)
      : left(rules.weight(left_sums, bounds)),
        right(rules.weight(right_sums, bounds)),
        out_of_order(direction > 0 ? left > right : direction < 0 && left < right) {
    if (out_of_order) {
      const NodeSums both{left_sums.gradient + right_sums.gradient,
                          left_sums.hessian + right_sums.hessian};
      left = right = rules.weight(both, bounds);
    }
  }
};

}  // namespace hornbeam
