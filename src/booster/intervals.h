#pragma once

#include "booster/booster.h"
#include "model/interval_record.h"

namespace hornbeam {

// Prediction intervals of a self-tuned model, as it was at one moment.
class Intervals {
 public:
  // Throws as stored_intervals does.
  explicit Intervals(Booster& booster);

  // The lower and the upper end for each row in turn, around the model's `predictions` for them.
  std::vector<double> around(std::span<const double> predictions, const Table& rows, bool by_name,
                             double coverage, const Environment& environment);

 private:
  IntervalRecord record_;
  std::unique_ptr<Booster> spread_;
};

}  // namespace hornbeam
