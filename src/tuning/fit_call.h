#pragma once

#include "tuning/tuning_context.h"

namespace hornbeam {

// Starts the clock. Throws an InputError for options that are out of range or exclude each other.
FitCall start_fit(const FitOptions& options, bool has_evaluation_sets, Environment environment);

}  // namespace hornbeam
