#pragma once

#include <optional>

#include "predict/explain/explained_forest.h"
#include "predict/row_reader.h"

namespace hornbeam {

struct ExplainRequest {
  MatchedRows rows;
  std::optional<MatchedRows> background;
  Buffer<float> base_margins;  // empty, or a plane for each output in the kernels' memory
  bool approximate;
  bool interactions;
  TreeRange trees;
};

// A model as it was at one moment, ready to explain any data on one device. Immutable, so any
// number of threads may use it while the booster moves on.
class Explainer {
 public:
  Explainer(Memory& memory, const Model& model, std::vector<float> intercept);

  Memory& memory() const { return memory_; }
  const KnownSchema& known() const { return known_; }
  const Schema& schema() const { return *known_; }
  int32_t outputs() const { return static_cast<int32_t>(intercept_.size()); }

  // An end of 0 stands for all. Throws an InputError for rounds that the model lacks.
  TreeRange trees_of(int32_t first_round, int32_t end_round) const;

  // Returns rows x outputs x (columns + 1), the last squared for interactions, in `destination`.
  // It is not counted against a budget.
  Buffer<float> explain(ExplainKernels& kernels, const ExplainRequest& request,
                        Memory& destination) const;

 private:
  class Job;

  Memory& memory_;
  KnownSchema known_;
  std::vector<float> intercept_;
  std::vector<int32_t> round_starts_;
  DerivedColumns derived_;
  ExplainedForest forest_;
};

}  // namespace hornbeam
