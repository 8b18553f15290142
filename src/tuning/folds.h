#pragma once

#include <vector>

#include "base/random.h"
#include "tuning/examples.h"

namespace hornbeam {

// The numbers below `count`, in a random order.
std::vector<int64_t> shuffled_rows(int64_t count, RandomKey key);

// Both ascend.
struct Fold {
  std::vector<int64_t> training;
  std::vector<int64_t> held_out;
};

// Deals rows into folds in which each class, or each range of the label, has its share.
class Folds {
 public:
  Folds(const Examples& examples, int64_t seed);

  // With `folds` of 0, no row is held out.
  Fold fold(int32_t number, int32_t folds) const;

 private:
  std::vector<int64_t> places_;  // of each row, when they are in the order of their labels
};

}  // namespace hornbeam
