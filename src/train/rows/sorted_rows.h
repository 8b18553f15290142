#pragma once

#include "compute/array_kernel.h"
#include "compute/context.h"
#include "data/row_fields.h"

// Statistics of sorted rows are exact over several ranks because every rank gets all the rows, in
// the order of the whole data, and does the same work. With one rank nothing is copied.
namespace hornbeam {

// The labels and weights of all ranks, in the context's memory. Collective. Throws an InputError
// if they are too many to sort.
RowFields gather_fields(const Context& context, const RowShare& share, const RowFields& fields);

// One plane of all ranks: `mine` itself, or the contents of `storage`. Collective.
const float* gather_plane(const Context& context, const RowShare& share, const float* mine,
                          Buffer<float>& storage);

// Throws an InputError if there are too many rows to sort.
void check_sortable(int64_t rows);

// How many rows have weight.
int64_t count_weighted(Arrays& arrays, const RowFields& fields);

// By their keys. `values` may be null.
inline void sort_entries(Arrays& arrays, uint64_t* entries, uint32_t* values, int64_t count) {
  arrays.sort_pairs(entries, values, count, {32, 64});
}

// Replaces each value by the sum of the values up to and including it, with the same rounding on
// every device.
template <class T>
void running_sums(Arrays& arrays, T* values, int64_t count) {
  if (count < 2) return;
  const Buffer<T> totals(arrays.memory(), ceil_div(count, kRunningSumBlock));
  arrays.run(SumWithinBlocks<T>{values, count, totals.data()}, totals.size());
  if (totals.size() == 1) return;
  running_sums(arrays, totals.data(), totals.size() - 1);
  arrays.run(AddEarlierBlocks<T>{values + kRunningSumBlock, totals.data()},
             count - kRunningSumBlock);
}

template <class T>
T element_of(const Buffer<T>& values, int64_t index) {
  return values.to_host(index, 1)[0];
}

}  // namespace hornbeam
