#pragma once

#include "tuning/encoding.h"
#include "tuning/linear_design.h"

// Boosting that starts from a linear model. That model is written as a staircase for each column,
// which is an ordinary tree, so explanations, exports and XGBoost need know nothing of it.
namespace hornbeam {

// False for an objective that does not suit, or if the fit would take long beside that of the
// trees.
bool can_start_linear(const Examples& examples, const Params& params, const Binning& binning);

// Gives each fold a `start` of one round, which is fitted to its training rows.
void add_linear_starts(const Examples& examples, RankedByColumn ranked, const Params& params,
                       double curvature, int threads, std::span<FoldMatrices> folds);

}  // namespace hornbeam
