#pragma once

#include "model/interval_record.h"
#include "tuning/tuning_context.h"

// What a fold ensemble's held-out rows tell of new ones.
namespace hornbeam {

// Predictions in the labels' own units, each by models that did not train on its row.
struct HeldOutPredictions {
  HeldOutPredictions(const TuningContext& context, const FoldEnsemble& ensemble,
                     const HeldOutMargins& margins);

  // Of the examples, or of the last evaluation set. A row may come several times.
  std::vector<int64_t> rows;
  std::vector<uint8_t> halves;  // 0 or 1, so that no fold is divided if there are several
  int32_t outputs = 0;
  std::vector<double> values;  // row by row
  std::vector<double> labels;  // of the first target
  std::vector<double> weights;
};

// For one output. `features` has those rows, from `first_row` on, and the trees read its columns.
// A brief record has no trees, and few errors.
IntervalRecord calibrate_intervals(const HeldOutPredictions& held_out, const Matrix& features,
                                   int64_t first_row, const Params& params, bool is_brief,
                                   const Environment& environment);

}  // namespace hornbeam
