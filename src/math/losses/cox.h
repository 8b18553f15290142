#pragma once

#include "math/elementary.h"
#include "math/kernel_list.h"
#include "math/losses/sorted.h"

// Cox's partial likelihood. A label's magnitude is a time: of an event if the label is positive,
// otherwise of censoring. These kernels run over places, with the rows sorted by time.
namespace hornbeam {

// Latest first, so that a running sum gives the hazard of all who are still at risk.
struct GatherHazards {
  SortedView by_time;
  const float* values;
  bool are_margins;
  double* out;

  HB_PORTABLE void operator()(int64_t place) const {
    const double value = values[by_time.rows[place]];
    out[by_time.count - 1 - place] = are_margins ? portable_exp(value) : value;
  }
};

// Finds where in that running sum each row's risk set ends. Rows of one time share theirs.
struct LocateRiskSets {
  SortedView by_time;
  uint32_t* risk_set_ends;

  HB_PORTABLE void operator()(int64_t place) const {
    risk_set_ends[place] = static_cast<uint32_t>(by_time.count - 1 - by_time.start_of_tie(place));
  }
};

struct RiskSetView {
  const uint32_t* rows;
  const float* labels;
  const uint32_t* risk_set_ends;
  const double* running_hazards;

  HB_PORTABLE bool is_event(int64_t place) const { return labels[rows[place]] > 0; }
  HB_PORTABLE double at_risk(int64_t place) const { return running_hazards[risk_set_ends[place]]; }
};

struct InvertRiskSets {
  RiskSetView risks;
  double* inverses;
  double* squared_inverses;

  HB_PORTABLE void operator()(int64_t place) const {
    const double inverse = risks.is_event(place) ? 1 / risks.at_risk(place) : 0;
    inverses[place] = inverse;
    squared_inverses[place] = inverse * inverse;
  }
};

// Takes the running sums of what InvertRiskSets wrote. Writes the rows from `first_row` on that
// `out` has room for.
struct CoxGradients {
  RiskSetView risks;
  const float* margins;
  RowWeights weights;
  const double* inverses;
  const double* squared_inverses;
  int64_t first_row;
  int64_t out_rows;
  GradientPair* out;

  HB_PORTABLE void operator()(int64_t place) const {
    const int64_t row = risks.rows[place];
    if (row < first_row || row >= first_row + out_rows) return;
    const double hazard = portable_exp<double>(margins[row]);
    const double expected = hazard * inverses[place];
    const double curvature = greater(expected - hazard * hazard * squared_inverses[place], 0.0);
    store_weighted(out[row - first_row],
                   static_cast<float>(expected - (risks.is_event(place) ? 1 : 0)),
                   static_cast<float>(curvature), weights[row]);
  }
};

struct CoxLogLosses {
  RiskSetView risks;
  const float* hazards;
  double* losses;
  double* events;

  HB_PORTABLE void operator()(int64_t place) const {
    const bool is_event = risks.is_event(place);
    losses[place] = is_event ? portable_log(risks.at_risk(place) / hazards[risks.rows[place]]) : 0;
    events[place] = is_event ? 1 : 0;
  }
};

using CoxKernels =
    KernelList<GatherHazards, LocateRiskSets, InvertRiskSets, CoxGradients, CoxLogLosses>;

}  // namespace hornbeam
