#pragma once

#include "tuning/default_params.h"

// Keeping a self-tuned model within FitOptions::model_bytes.
namespace hornbeam {

// What the engine may fill of that limit. The rest is for what callers add: attributes, and a
// pickle's parameters.
inline int64_t usable_bytes(int64_t limit) { return limit - 4096; }

// About what a model with these columns takes for all but its trees, categories and tables.
int64_t bytes_beside_trees(const Schema& schema, const Params& params);

// The leaves that so many bytes hold, with the splits between them.
double leaves_within(double bytes);

struct SmallSchedule {
  double step;
  int32_t max_leaves;  // of a tree; 0 is no limit
};

// Training stops at this many times those, since pruning and merging may still make room.
constexpr double kLeavesToSpare = 2;

// For a model that may have so many leaves in all. It takes larger steps first, and then smaller
// trees.
SmallSchedule schedule_within(double leaves, const Convergence& convergence, double step,
                              int32_t trees_per_round);

// Does nothing for 0.
void limit_leaves(Params& params, int32_t max_leaves);

// By what to multiply a finished model's rounds for its compact file to have at most `bytes`, once
// `pruned_share` of what its trees take is pruned away. It is 1 or more if the model fits.
double share_that_fits(Model model, int64_t bytes, double pruned_share = 0);

// Fewer rounds, by that share. Throws an InputError if there is only one, or the user has set them.
int32_t fewer_rounds(int32_t rounds, double share, const FitOptions& options);

}  // namespace hornbeam
