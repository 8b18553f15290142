#pragma once

#include "comm/communicator.h"
#include "compute/backend.h"

namespace hornbeam {

// Where a computation runs, and with whom.
struct Context {
  Backend& backend;
  Communicator& group;

  Arrays& arrays() const { return backend.arrays(); }
  Memory& memory() const { return backend.memory(); }
};

// The sum of every rank's `values`, the same in any order or split of them. Not finite if a value
// is not. Precise to 2^-56 of the largest value, per term.
double sum_over_group(const Context& context, const double* values, int64_t count);

// The power of two that scales terms for an ExactSum, given the largest, finite and above 0.
int exact_sum_shift(double largest);

// The largest magnitude among every rank's `values`; NaN if any is NaN.
double largest_over_group(const Context& context, const double* values, int64_t count);

}  // namespace hornbeam
