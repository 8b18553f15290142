#pragma once

#include "compute/context.h"
#include "data/row_fields.h"
#include "math/losses/sorted.h"

// Statistics of sorted rows are exact over several ranks because every rank gets all the rows and
// does the same work. With one rank nothing is copied.
namespace hornbeam {

// The labels and weights of all ranks, in the context's memory. Collective.
RowFields gather_fields(const Context& context, const RowFields& fields);

// One plane of all ranks: `mine` itself, or the contents of `storage`. Collective.
const float* gather_plane(const Context& context, const float* mine, int64_t rows,
                          Buffer<float>& storage);

// Throws an InputError if there are too many rows to sort.
void check_sortable(int64_t rows);

// Replaces each value by the sum of the values up to and including it, with the same rounding on
// every device.
class RunningSums {
 public:
  void operator()(Arrays& arrays, double* values, int64_t count);

 private:
  Buffer<double> block_totals_;
};

// The rows that have weight, in a stable order.
class SortedRows {
 public:
  void sort(Arrays& arrays, const RowFields& fields, const float* values, SortBy by);

  SortedView view() const { return {keys_.data(), rows_.data(), count_}; }
  int64_t count() const { return count_; }
  bool has_missing() const;
  int64_t row_at(int64_t place) const { return rows_.to_host(place, 1)[0]; }

 private:
  Buffer<uint64_t> keys_;
  Buffer<uint32_t> rows_;
  int64_t count_ = 0;
};

template <class T>
T element_of(const Buffer<T>& values, int64_t index) {
  return values.to_host(index, 1)[0];
}

}  // namespace hornbeam
