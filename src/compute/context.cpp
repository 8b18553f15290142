#include "compute/context.h"

#include "compute/array_kernel.h"
#include "math/exact_sum.h"

namespace hornbeam {

void join_bits_over_group(Communicator& group, const Buffer<int64_t>& words, int64_t count) {
  constexpr int64_t kPiece = 120'000;  // which goes in one step of an Exchange
  for (int64_t first = 0; first < count; first += kPiece) {
    std::vector<int64_t> piece = words.to_host(first, lesser(kPiece, count - first));
    group.sum(piece);
    words.memory().copy(words.data() + first, piece.data(), piece.size() * sizeof(int64_t));
  }
}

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
