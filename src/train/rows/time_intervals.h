#pragma once

#include <string>

#include "compute/context.h"
#include "data/row_fields.h"
#include "math/losses/failure_time.h"
#include "params/params.h"

// What the objective and the metrics of the accelerated failure time model share.
namespace hornbeam {

FailureTimeModel failure_time_model(const Params& params);

// Collective, like the checks in field_checks.h.
void check_time_intervals(const Context& context, const RowFields& fields, const std::string& user);

TimeIntervals time_intervals_of(const RowFields& fields);

}  // namespace hornbeam
