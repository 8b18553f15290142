#pragma once

#include <map>

#include "tuning/fold_ensemble.h"

namespace hornbeam {

// A weight is a whole number of these parts of 1.
constexpr int32_t kWeightParts = 16;

// Weighs ensembles of one target by their margins on the same held-out rows.
class BlendWeights {
 public:
  // `judge` scores the margins, which are borrowed. The rows are worth `units` independent ones.
  BlendWeights(FoldEnsemble& judge, std::span<const HeldOutMargins> margins, double units)
      : judge_(judge), margins_(margins), units_(units) {}

  // The parts of each ensemble that give the least loss, drawn towards equal ones as far as the
  // rows are few. Those that `is_used` leaves out get none.
  std::vector<int32_t> best(const std::vector<bool>& is_used);

  double loss(const std::vector<int32_t>& parts);

 private:
  FoldEnsemble& judge_;
  std::span<const HeldOutMargins> margins_;
  double units_;
  std::map<std::vector<int32_t>, double> losses_;
};

HeldOutMargins blended(std::span<const HeldOutMargins> margins, std::span<const int32_t> parts);

}  // namespace hornbeam
