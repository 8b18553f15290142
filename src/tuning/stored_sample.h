#pragma once

#include "tuning/tuning_context.h"

namespace hornbeam {

// The rows on which parameters are chosen for a stored matrix, which has `all_rows` on all ranks.
// It has whole queries, if there are any. Collective: every rank gets the same sample, however the
// rows are divided.
PreparedRows sample_of(const MatrixContent& content, int64_t all_rows, const FitCall& call);

}  // namespace hornbeam
