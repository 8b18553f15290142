#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "train/grower.h"
#include "train/linear_updater.h"
#include "train/margin_cache.h"
#include "train/refresh.h"

namespace hornbeam {

// What `tree_method`, `updater` and `process_type` together ask of each round.
struct RoundPlan {
  // Throws an InputError if they contradict each other.
  explicit RoundPlan(const Params& params);

  enum class Revision : uint8_t { kRefresh, kPrune };

  // Or else takes the trees of an older model.
  bool grows() const { return revisions.empty(); }

  int32_t max_bin;                  // "exact" is a bin for each distinct value
  std::vector<Revision> revisions;  // applied to each tree in turn
};

// What growing trees needs of the training matrix.
struct GrowingSet {
  BinnedMatrix binned;  // in the context's memory
  std::vector<float> feature_weights;
  Translation to_data;
  Translation to_model;
};

// A custom objective's result: a plane per output in the context's memory.
struct GivenGradients {
  Buffer<float> gradients;
  Buffer<float> hessians;
};

// Adds rounds to a model from one matrix, keeping its working memory from round to round. All calls
// are collective, and take the parameters that it was made with, but for the learning rate.
// A call that throws leaves the model's trees as they were; the trainer and the cache are spent.
class Trainer {
 public:
  // `growing` is absent unless the plan grows trees. The cache must outlive the trainer.
  Trainer(const Context& context, const Params& params, const Model& model, MarginCache& cache,
          std::optional<GrowingSet> growing);

  // Estimates the base score first if the model has no trees. `given` may be null.
  void grow_round(const Params& params, const GivenGradients* given, Model& model);

  // Adds the revised trees of the next round of `original`.
  void revise_round(const Params& params, const GivenGradients* given, const Model& original,
                    Model& model);

 private:
  int64_t trees_in_round(const Params& params, const Model& model) const;
  int growers_wanted(int64_t trees) const;
  void check_labels(const Model& model);
  void set_gradients(const GivenGradients* given, const float* margins, const Model& model,
                     int32_t first_output = 0);
  Tree grow(const TreeRequest& request, int grower = 0);
  const GradientPair* project(const Params& params, const TreeRequest& request);
  Tree grow_and_refit(const Params& params, const TreeRequest& request);
  void revise(const Params& params, int32_t output, Tree& tree);

  Context context_;
  RoundPlan plan_;
  MarginCache& cache_;
  std::unique_ptr<Objective> objective_;
  bool labels_checked_ = false;
  int32_t leaf_width_;
  int32_t projected_outputs_;  // from which splits are found; 0 without a projection
  bool refits_leaves_;
  int64_t most_growers_;
  int32_t held_outputs_;  // whose gradients exist at once: all, or only the next tree's
  Buffer<GradientPair> gradients_;
  Buffer<GradientPair> projected_;
  Buffer<float> leaves_;
  std::vector<std::unique_ptr<Backend>> shares_;
  std::deque<Grower> growers_;  // one for each tree that grows at once
  std::optional<LinearUpdater> linear_;
  Translation to_model_;
};

}  // namespace hornbeam
