#pragma once

#include "tuning/tuning_context.h"

namespace hornbeam {

// The sum of steps after which trees have all but learnt the levels of categories.
constexpr double kDistanceToLevels = 4;

// What a trial has found for one kind of model.
struct KindChoice {
  ModelKind kind;
  int32_t parts;  // of kWeightParts
  Convergence convergence;
};

struct Choice {
  EncodingSpec encoding;
  TreeStyle style;
  Convergence convergence;
  bool is_consecutive = false;            // whether folds are
  std::vector<KindChoice> other_kinds{};  // than the plain one, which has the rest of the weight
};

// Changes one thing at a time, and keeps what scores better on held-out rows. Each trial is a
// miniature of the final training, with larger steps and an equal share of the budget, so a style
// that costs more must earn it.
Choice choose_by_trials(TuningContext& context);

// Whether models that train on half of these rows, and on all others, come near the labels of the
// other half. There are at least two, in ascending order.
bool can_predict(TuningContext& context, std::span<const int64_t> rows);

}  // namespace hornbeam
