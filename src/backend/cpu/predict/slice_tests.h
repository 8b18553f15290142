#pragma once

#include "backend/cpu/predict/sliced_forest.h"
#include "backend/cpu/predict/tile.h"

namespace hornbeam::cpu::scoring {

// Writes the slice of each of the stage's tests to `slices`. The tile's capacity is
// tile_rows(simd).
void slice_tests(Simd simd, const Stage& stage, const Tile& tile, uint32_t* slices);

}  // namespace hornbeam::cpu::scoring
