#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "booster/training_cache.h"

namespace hornbeam {

// Of a built-in metric. Throws an InputError for any other name.
bool higher_is_better(std::string_view metric);

// Where a run stands after its latest round.
struct StoppingState {
  std::optional<double> best_score;
  int64_t rounds_since_best = 0;
  bool stops = false;
  // For the model to carry. Empty unless the latest round is the best so far.
  std::map<std::string, std::string> attributes;
};

// Stops a run once `rounds` rounds in a row have not beaten the best score by more than
// `min_delta`. It keeps no state, so that Python's callback stays a plain object that pickles.
class StoppingRule {
 public:
  // Without `maximize`, the metric must be a built-in one.
  StoppingRule(int64_t rounds, std::optional<bool> maximize, double min_delta);

  // `round` counts the model's rounds from 0. Throws an InputError if the score is NaN.
  StoppingState after(const StoppingState& before, const Score& score, int32_t round) const;

 private:
  int64_t rounds_;
  std::optional<bool> maximize_;
  double min_delta_;
};

}  // namespace hornbeam
