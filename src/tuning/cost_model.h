#pragma once

#include "data/binning.h"
#include "model/tree.h"

namespace hornbeam {

// What growing a tree costs, in about a CPU core's nanoseconds. Budgets are counted in this and
// never in time, which would make a model depend on the machine.
class CostModel {
 public:
  CostModel(const Binning& binning, int64_t rows, double values_per_row);

  double of(const Tree& tree) const;

  // Of a tree with one output that halves its nodes down to this depth, as far as the rows allow.
  double at_depth(int32_t depth) const;

 private:
  double of_root() const;
  double of_split(double rows) const;

  double rows_;
  double values_per_row_;
  double cells_;
  double columns_;
  double categories_ = 0;
};

}  // namespace hornbeam
