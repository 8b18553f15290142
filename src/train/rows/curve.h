#pragma once

#include "math/exact_sum.h"
#include "math/losses/curves.h"
#include "train/rows/sorted_rows.h"

namespace hornbeam {

// The rows that have weight, sorted by a value, and the weights of the positives and the negatives
// among the first so many of them.
class Curve {
 public:
  enum class Order : uint8_t { kAscending, kDescending };

  // `values` and `labels` are one plane each. `places` is count_weighted(arrays, fields).
  Curve(Arrays& arrays, const RowFields& fields, int64_t places, const float* values, Order order,
        const float* labels, PositiveRule rule);

  float key_at(int64_t place) const;       // the value, negated if the order is descending
  CurvePoint after(int64_t places) const;  // NaN if a value among them is

  // The mean of after() over all orders of a tie that it cuts. `places` is at least 1.
  CurvePoint expected_after(int64_t places) const;

  // Of what is measured at the end of each tie among the first `places`.
  ExactSum measure(CurveMeasure kind, int64_t places) const;

 private:
  CurveView view() const;

  Arrays& arrays_;
  int64_t places_;
  Buffer<uint64_t> entries_;
  Buffer<uint32_t> weights_;
  Buffer<CurvePoint> block_ends_;
};

}  // namespace hornbeam
