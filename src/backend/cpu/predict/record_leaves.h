#pragma once

#include <span>

#include "compute/packed_forest.h"

namespace hornbeam::cpu::scoring {

// ForestPass::record for at most kMostWalks consecutive rows and some trees that add to the same
// outputs. `leaves` has `stride` places for each tree.
void record_leaves(const ForestPass& pass, std::span<const int32_t> indices, const int32_t* leaves,
                   int32_t stride, int64_t first_row, int32_t rows);

}  // namespace hornbeam::cpu::scoring
