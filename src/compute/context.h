#pragma once

#include "comm/communicator.h"
#include "compute/backend.h"

namespace hornbeam {

// Where a computation runs, and with whom. At most one of the groups has several ranks.
struct Context {
  Backend& backend;
  Communicator& group;                            // the ranks that hold the other rows
  Communicator& column_group = single_process();  // those that hold the other columns

  Communicator& all_ranks() const { return group.size() > 1 ? group : column_group; }
  Arrays& arrays() const { return backend.arrays(); }
  Memory& memory() const { return backend.memory(); }
};

// Collective. Sets every bit that some rank has set in the first `count` words. No two ranks may
// have set the same one.
void join_bits_over_group(Communicator& group, const Buffer<int64_t>& words, int64_t count);

// Every rank's `mine`, added up.
ExactSum sum_over_group(Communicator& group, const ExactSum& mine);

// The sum of every rank's terms, the same in any order or split of them. Not finite if a term is
// not.
double sum_over_group(const Context& context, const TermKernel& terms, int64_t count);
double sum_over_group(const Context& context, const double* values, int64_t count);

// The largest magnitude among every rank's terms; NaN if any is NaN.
double largest_over_group(const Context& context, const TermKernel& terms, int64_t count);

}  // namespace hornbeam
