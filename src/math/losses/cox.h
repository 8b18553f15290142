#pragma once

#include "math/elementary.h"
#include "math/kernel_list.h"
#include "math/losses/sorted.h"
#include "math/objective_traits.h"

// Cox's partial likelihood. A label's magnitude is a time: of an event if the label is positive,
// otherwise of censoring. Unless they say otherwise these kernels run over places, with the rows
// sorted by time.
namespace hornbeam {

inline constexpr ObjectiveTraits kCox{"survival:cox", Task::kCox, Link::kLog, "cox-nloglik"};

// Marks an event in a number that is below 2^31.
constexpr uint32_t kEventBit = 1U << 31;

// Runs over rows.
struct MakeTimeEntries {
  const float* labels;
  RowWeights weights;
  uint64_t* entries;

  HB_PORTABLE void operator()(int64_t row) const {
    const uint32_t key = sort_key(portable_abs(labels[row]));
    entries[row] = make_entry(weights[row] == 0 ? kWeightlessKey : key,
                              static_cast<uint32_t>(row) | (labels[row] > 0 ? kEventBit : 0));
  }
};

// Latest first, so that a running sum gives the hazard of all who are still at risk.
struct ReverseHazards {
  const float* values;
  bool are_margins;
  int64_t places;
  double* out;

  HB_PORTABLE void operator()(int64_t index) const {
    const double value = values[places - 1 - index];
    out[index] = are_margins ? portable_exp(value) : value;
  }
};

// Finds where in that running sum each row's risk set ends. Rows of one time share theirs.
struct LocateRiskSets {
  SortedView by_time;
  uint32_t* risk_set_ends;  // with kEventBit

  HB_PORTABLE void operator()(int64_t place) const {
    risk_set_ends[place] = static_cast<uint32_t>(by_time.count - 1 - by_time.start_of_tie(place)) |
                           (load_of(by_time.entries[place]) & kEventBit);
  }
};

// Lists the rows by place, and leaves entries that sort into the places by row.
struct ListRowsByTime {
  uint64_t* entries;
  uint32_t* rows;

  HB_PORTABLE void operator()(int64_t place) const {
    rows[place] = load_of(entries[place]) & ~kEventBit;
    entries[place] = make_entry(rows[place], static_cast<uint32_t>(place));
  }
};

struct RiskSetView {
  const float* values;  // hazards or margins
  const uint32_t* risk_set_ends;
  const double* running_hazards;

  HB_PORTABLE bool is_event(int64_t place) const { return (risk_set_ends[place] & kEventBit) != 0; }

  HB_PORTABLE double at_risk(int64_t place) const {
    return running_hazards[risk_set_ends[place] & ~kEventBit];
  }
};

struct InvertRiskSets {
  RiskSetView risks;
  double* inverses;
  double* squared_inverses;

  HB_PORTABLE void operator()(int64_t place) const {
    const double inverse = 1 / risks.at_risk(place);
    inverses[place] = risks.is_event(place) ? inverse : 0;
    squared_inverses[place] = inverses[place] * inverses[place];
  }
};

// Takes the running sums of what InvertRiskSets wrote. Where trees can put the events in order, the
// likelihood rises for ever as the margins part. A squared penalty on their excess over a bound
// keeps the hazards well within the range of a float.
struct CoxGradients {
  static constexpr float kFreeMargin = 40;

  RiskSetView risks;
  const double* inverses;
  const double* squared_inverses;
  GradientPair* out;

  HB_PORTABLE void operator()(int64_t place) const {
    const float margin = risks.values[place];
    const float excess = margin - clamped(margin, -kFreeMargin, +kFreeMargin);
    const double hazard = portable_exp<double>(margin);
    const double expected = hazard * inverses[place];
    const double curvature = greater(expected - hazard * hazard * squared_inverses[place], 0.0);
    out[place].gradient =
        static_cast<float>(expected - (risks.is_event(place) ? 1.0F : 0.0F)) + excess;
    out[place].hessian = static_cast<float>(curvature) + (excess != 0 ? 1.0F : 0.0F);
  }
};

// Runs over rows. `out` may be `pairs`.
struct WeighGradients {
  const GradientPair* pairs;
  RowWeights weights;
  GradientPair* out;

  HB_PORTABLE void operator()(int64_t row) const {
    store_weighted(out[row], pairs[row].gradient, pairs[row].hessian, weights[row]);
  }
};

struct CoxLogLosses {
  RiskSetView risks;

  HB_PORTABLE double operator()(int64_t place) const {
    return risks.is_event(place) ? portable_log(risks.at_risk(place) / risks.values[place]) : 0;
  }
};

struct CountEvents {
  RiskSetView risks;

  HB_PORTABLE double operator()(int64_t place) const { return risks.is_event(place) ? 1.0F : 0.0F; }
};

using CoxKernels = KernelList<MakeTimeEntries, ReverseHazards, LocateRiskSets, ListRowsByTime,
                              InvertRiskSets, CoxGradients, WeighGradients>;
using CoxTerms = KernelList<CoxLogLosses, CountEvents>;

}  // namespace hornbeam
