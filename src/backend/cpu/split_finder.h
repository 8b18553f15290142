#pragma once

#include <span>

#include "backend/cpu/machine.h"
#include "compute/growth.h"

namespace hornbeam::cpu {

// TreeBuilder::find_splits.
void find_splits(const Machine& machine, const TreeView& tree, const WaveView& wave,
                 std::span<const int32_t> columns, bool wide);

}  // namespace hornbeam::cpu
