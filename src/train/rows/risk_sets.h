#pragma once

#include "math/losses/cox.h"
#include "train/rows/sorted_rows.h"

namespace hornbeam {

// The rows of all ranks in the order of their survival times, for Cox's partial likelihood. Those
// of weight 0 come after the last place.
class RiskSets {
 public:
  // Collective.
  RiskSets(const Context& context, const RowFields& fields);

  int64_t rows() const { return row_of_place_.size(); }
  int64_t places() const { return risk_set_ends_.size(); }

  // Collective. `values` are hazards or their logarithms, for the rows of this rank. The
  // result is good until the next call.
  RiskSetView sum_hazards(const Context& context, const float* values, bool are_margins);

  // `by_place` is as long as rows(). Writes the pairs of this rank's rows, times their weights.
  void return_to_rows(Arrays& arrays, const RowFields& fields, const GradientPair* by_place,
                      GradientPair* out) const;

 private:
  RowShare share_;
  Buffer<uint32_t> row_of_place_;
  Buffer<uint32_t> place_of_row_;
  Buffer<uint32_t> risk_set_ends_;
  Buffer<float> values_;
  Buffer<double> running_hazards_;
};

}  // namespace hornbeam
