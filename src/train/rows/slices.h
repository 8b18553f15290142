#pragma once

#include "base/budget.h"

namespace hornbeam {

// How many rows to work on at a time, if each needs this much resident scratch space: enough to
// keep the device busy, and within a quarter of a share of the current budget.
inline int64_t rows_per_slice(const Memory& memory, int64_t bytes_per_row) {
  const int64_t enough = memory.traits().rows_per_launch;
  const Budget* budget = Budget::current();
  return budget == nullptr ? enough : lesser(enough, budget->share(memory) / 4 / bytes_per_row);
}

}  // namespace hornbeam
