#pragma once

#include <vector>

#include "compute/context.h"
#include "math/gain.h"
#include "train/margin_cache.h"

// XGBoost's `refresh` and `prune` updaters, which revise a tree without choosing new splits.
namespace hornbeam {

// Sums gradients by leaf, keeping its working memory from tree to tree.
class LeafSums {
 public:
  // Collective. `gradients` has a plane for each value in a leaf. Returns nodes x leaf_width sums,
  // 0 at splits, which do not depend on the order of the rows or on their ranks.
  std::vector<NodeSums> of(const Context& context, MarginCache& rows, const Tree& tree,
                           const GradientPair* gradients);

 private:
  std::vector<double> sum_values_by_key(const Context& context, int64_t rows, int64_t keys);

  Buffer<float> leaves_;
  Buffer<uint64_t> keys_;
  Buffer<uint32_t> order_;
  Buffer<double> values_;
  Buffer<int64_t> limbs_;
  Buffer<int64_t> totals_;
};

// From the sums of LeafSums, sets each node's cover, weight and gain, and each leaf's value if
// `refresh_leaf` says so.
void refresh(std::vector<NodeSums> sums, const Params& params, float learning_rate, Tree& tree);

// Undoes, from the bottom up, splits that gain less than `gamma` or lie below `max_depth`.
Tree pruned(const Tree& tree, const Params& params, float learning_rate);

}  // namespace hornbeam
