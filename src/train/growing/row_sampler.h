#pragma once

#include "base/random.h"
#include "comm/row_share.h"
#include "compute/context.h"
#include "math/gradient.h"
#include "params/params.h"

namespace hornbeam {

// Makes the planes that a tree is grown on: the gradients of the rows drawn, and after them, if
// min_samples_leaf needs it, a plane that counts those rows.
class RowSampler {
 public:
  RowSampler(const Context& context, const Params& params, RowShare share, int32_t outputs);

  int32_t planes() const { return outputs_ + (counts_rows_ ? 1 : 0); }
  bool drops_rows() const { return rate_ < 1; }

  // Collective. The result holds until the next call.
  const GradientPair* draw(const GradientPair* gradients, RandomKey key);

 private:
  std::vector<double> probe_importances(const GradientPair* gradients, RandomKey key);
  double find_threshold(const GradientPair* gradients, RandomKey key);

  Context context_;
  RowShare share_;
  int32_t outputs_;
  double rate_;
  bool by_importance_;
  bool counts_rows_;
  Buffer<GradientPair> drawn_;
  Buffer<double> probes_;
};

}  // namespace hornbeam
