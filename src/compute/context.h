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

// Every rank's `mine`, added up.
ExactSum sum_over_group(Communicator& group, const ExactSum& mine);

// The sum of every rank's terms, the same in any order or split of them. Not finite if a term is
// not.
double sum_over_group(const Context& context, const TermKernel& terms, int64_t count);
double sum_over_group(const Context& context, const double* values, int64_t count);

// The largest magnitude among every rank's terms; NaN if any is NaN.
double largest_over_group(const Context& context, const TermKernel& terms, int64_t count);

}  // namespace hornbeam
