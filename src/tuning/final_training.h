#pragma once

#include "tuning/continuation.h"
#include "tuning/fit_plan.h"
#include "tuning/trials.h"
#include "tuning/tuned_fit.h"

namespace hornbeam {

// However long the trials took, the final models get this share of the budget.
constexpr double kFinalShare = 0.65;

// Of a time limit. The rest is for putting the model together.
constexpr double kTrainingShareOfTime = 0.88;

constexpr int32_t kMostRounds = 20'000;

// What the final training needs beside its context.
struct FinalInputs {
  Choice choice;
  std::optional<FitPlan> plan;  // to follow; its encoding is the choice's
  InputRules rules;
  TuningContext* refit = nullptr;  // of the training rows and then the last evaluation set's
  const Continuation* continuation = nullptr;
};

// The out-of-fold predictions are by row of the context's examples.
TunedFit train_final_model(TuningContext& context, const FinalInputs& inputs);

// How many rounds early stopping waits, at this step.
int32_t patience_for(double step);

// A booster whose parameters can all be used with a matrix.
std::unique_ptr<Booster> booster_of(Params params, Model model);

}  // namespace hornbeam
