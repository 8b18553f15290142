#pragma once

#include <span>

#include "backend/cpu/machine.h"
#include "compute/growth.h"

namespace hornbeam::cpu {

// Runs a LevelSearch over these columns, and records its split.
void find_level_split(const Machine& machine, const TreeView& tree, const WaveView& wave,
                      std::span<const int32_t> columns);

}  // namespace hornbeam::cpu
