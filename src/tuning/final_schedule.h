#pragma once

#include "tuning/final_training.h"

namespace hornbeam {

// How many models of which kinds the final training has, on how many folds and at what rates.
struct FinalSchedule {
  FinalSchedule(TuningContext& context, const FinalInputs& inputs);

  struct Kind {
    KindPlan plan;  // its rounds and parts are known only if they come from a FitPlan
    double work;    // for all its models
    double step;
    double leaves = HUGE_VAL;  // that all its models are expected to have room for
  };

  bool stops_early;
  bool is_free;        // see FitPlan
  int32_t models = 0;  // of each kind
  int32_t folds = 0;
  std::vector<Kind> kinds;  // the plain one first

  // The first ensemble of a kind finds its rounds and scores it. If its members lack too many rows,
  // a second is trained on all of them.
  int32_t first_members = 0;
  bool trains_again = false;
};

}  // namespace hornbeam
