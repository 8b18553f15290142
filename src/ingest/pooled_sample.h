#pragma once

#include "comm/communicator.h"
#include "compute/value_sample.h"

namespace hornbeam {

// Collective. ValueSample::summarise of all ranks' samples together. Each rank gets the values of
// some columns only, so that neither its work nor its memory is that of the whole sample.
std::vector<ColumnSummary> summarise_over_group(Communicator& group, ValueSample& sample,
                                                int32_t bins);

}  // namespace hornbeam
