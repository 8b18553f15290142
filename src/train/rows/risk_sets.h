#pragma once

#include "math/losses/cox.h"
#include "train/rows/sorted_rows.h"

namespace hornbeam {

// The rows of all ranks in the order of their survival times, for Cox's partial likelihood.
class RiskSets {
 public:
  // Collective.
  RiskSets(const Context& context, const RowFields& fields);

  const RowFields& all() const { return all_; }
  int64_t places() const { return by_time_.count(); }

  // `values` are hazards or their logarithms, for the rows of all ranks. The result is good until
  // the next call.
  RiskSetView sum_hazards(Arrays& arrays, const float* values, bool are_margins);

 private:
  RowFields all_;
  SortedRows by_time_;
  Buffer<uint32_t> risk_set_ends_;
  Buffer<double> running_hazards_;
  RunningSums running_sums_;
};

}  // namespace hornbeam
