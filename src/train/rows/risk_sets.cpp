#include "train/rows/risk_sets.h"

#include "compute/array_kernel.h"

namespace hornbeam {

RiskSets::RiskSets(const Context& context, const RowFields& fields)
    : all_(gather_fields(context, fields)) {
  by_time_.sort(context.arrays(), all_, all_.labels.data(), SortBy::kMagnitude);
  risk_set_ends_.ensure(context.memory(), places());
  running_hazards_.ensure(context.memory(), places());
  context.arrays().run(LocateRiskSets{by_time_.view(), risk_set_ends_.data()}, places());
}

RiskSetView RiskSets::sum_hazards(Arrays& arrays, const float* values, bool are_margins) {
  arrays.run(GatherHazards{by_time_.view(), values, are_margins, running_hazards_.data()},
             places());
  running_sums_(arrays, running_hazards_.data(), places());
  return {by_time_.view().rows, all_.labels.data(), risk_set_ends_.data(), running_hazards_.data()};
}

}  // namespace hornbeam
