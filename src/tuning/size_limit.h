#pragma once

#include "tuning/default_params.h"

// Keeping a self-tuned model within FitOptions::model_bytes.
namespace hornbeam {

// What the engine may fill of that limit. The rest is for what callers add: attributes, and a
// pickle's parameters.
inline int64_t usable_bytes(int64_t limit) { return limit - lesser<int64_t>(limit / 2, 8192); }

// The leaves that so many bytes hold, with the splits between them.
double leaves_within(double bytes);

struct SmallSchedule {
  double step;
  int32_t max_leaves;  // of a tree; 0 is no limit
};

// For a model that may have so many leaves in all. It takes larger steps first, and then smaller
// trees.
SmallSchedule schedule_within(double leaves, const Convergence& convergence, double step,
                              int32_t trees_per_round);

// Prunes a finished model until its compact file has at most so many bytes.
void shrink_to_file_size(Booster& booster, int64_t bytes);

}  // namespace hornbeam
