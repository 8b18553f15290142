#pragma once

#include <vector>

#include "compute/explain/records.h"

namespace hornbeam {

// Appends, in batches, a Gauss-Legendre rule of at least 2 points on [0, 1].
void append_rule(int32_t points, std::vector<PointBatch>& batches);

// The table of a CoalitionWeights for up to `players` columns, times `scale`.
std::vector<double> coalition_weights(int32_t players, double scale);

}  // namespace hornbeam
