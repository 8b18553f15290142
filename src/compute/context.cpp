#include "compute/context.h"

#include "compute/array_kernel.h"
#include "math/exact_sum.h"

namespace hornbeam {

ExactSum sum_over_group(Communicator& group, const ExactSum& mine) {
  ExactSum total;
  for (const ExactSum& sum : group.gather<ExactSum>({&mine, 1})) total.add(sum);
  return total;
}

double sum_over_group(const Context& context, const TermKernel& terms, int64_t count) {
  return sum_over_group(context.group, context.arrays().sum(terms, count)).value();
}

double sum_over_group(const Context& context, const double* values, int64_t count) {
  return sum_over_group(context, StoredTerms{values}, count);
}

double largest_over_group(const Context& context, const TermKernel& terms, int64_t count) {
  return sum_over_group(context.group, context.arrays().sum(terms, count)).largest();
}

}  // namespace hornbeam
