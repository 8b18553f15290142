#pragma once

#include <vector>

#include "compute/context.h"
#include "math/gain.h"
#include "train/margin_cache.h"

// XGBoost's `refresh` and `prune` updaters, which revise a tree without choosing new splits.
namespace hornbeam {

// Collective. `leaves` has each row's leaf, and `gradients` a plane for each value in a leaf.
// Returns nodes x leaf_width sums, 0 at splits, which do not depend on the order of the rows or on
// their ranks.
std::vector<NodeSums> sum_by_leaf(const Context& context, const Tree& tree, const float* leaves,
                                  const GradientPair* gradients, int64_t rows);

// From the sums of sum_by_leaf, sets each node's cover, weight and gain, and each leaf's value if
// `refresh_leaf` says so.
void refresh(std::vector<NodeSums> sums, const Params& params, float learning_rate, Tree& tree);

// Undoes, from the bottom up, splits that gain less than `gamma` or lie below `max_depth`.
Tree pruned(const Tree& tree, const Params& params, float learning_rate);

}  // namespace hornbeam
