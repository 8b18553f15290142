#pragma once

#include <vector>

#include "math/exact_sum.h"
#include "math/losses/lambdarank.h"
#include "train/objective.h"

namespace hornbeam {

// The propensities of Unbiased LambdaMART (Hu, Wang, Peng and Li), learnt from round to round. They
// are floats, as in a model file, so that a reloaded model goes on exactly as the one saved.
class Propensities {
 public:
  explicit Propensities(float bias_norm) : exponent_(1 / (1.0 + bias_norm)) {}

  Objective::State state() const;
  void restore(const Objective::State& entries);

  // Positions that are new start without bias. The result is good until the next call.
  PositionBias upload(Memory& memory, int64_t positions);

  // Notes the losses at each position in one slice of the queries.
  void observe(Arrays& arrays, const QueryView& slice, const uint32_t* place_of_row,
               const PairSums* sums);

  // Collective. Sets each position's propensity by its loss since upload(), relative to the first
  // position's.
  void learn(Communicator& group);

 private:
  double exponent_;
  std::vector<float> relevant_;
  std::vector<float> irrelevant_;
  Buffer<float> uploaded_;
  std::vector<ExactSum> losses_as_better_;
  std::vector<ExactSum> losses_as_worse_;
};

}  // namespace hornbeam
