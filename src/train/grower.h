#pragma once

#include <memory>
#include <vector>

#include "comm/row_share.h"
#include "compute/context.h"
#include "data/page.h"
#include "math/gradient.h"
#include "model/tree.h"
#include "params/params.h"

namespace hornbeam {

struct TreeRequest {
  const GradientPair* gradients;  // `leaf_width` planes in the context's memory; left unchanged
  int32_t round;                  // with `index` and the seed, the source of all randomness
  int32_t index;                  // of the tree within its round
  float learning_rate;            // what leaf weights are multiplied by
  float* margins;                 // null, or `leaf_width` planes to add the new tree's values to
  float* leaves = nullptr;        // null, or a plane for the number of each row's leaf
};

// Grows trees on one binned matrix, keeping its working memory from tree to tree.
class Grower {
 public:
  // Collective. `matrix` lies in the context's memory. `feature_weights` is empty or has one per
  // column. `runs` are as for RowShare. The back end and the group must outlive the grower; the
  // rest is copied. With a column group, the matrix comes from among_all_columns.
  Grower(const Context& context, const BinnedMatrix& matrix, const Params& params,
         int32_t leaf_width, std::vector<float> feature_weights, std::span<const RowRun> runs = {});
  ~Grower();

  // Collective. Samples rows and columns as the parameters say. The tree reads the matrix's columns
  // and codes. Throws an InputError naming the row if a gradient or hessian is not finite.
  Tree grow(const TreeRequest& request);

  // About how much of the device's memory it works with.
  int64_t bytes() const;

 private:
  class Growth;
  std::unique_ptr<Growth> growth_;
};

}  // namespace hornbeam
