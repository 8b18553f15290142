#pragma once

#include <memory>

#include "backend/cpu/simd.h"
#include "compute/backend.h"

namespace hornbeam::cpu {

// `threads` of zero or less asks for all available cores.
std::unique_ptr<Backend> make_backend(int threads, Simd simd = chosen_simd());

// Sends one row, which has every column that the forest reads, through trees in the host's memory.
// Only a forest's first call allocates, and a thread's if those columns are more than this many.
constexpr size_t kColumnsOnStack = 2048;
void predict_row(const ForestPass& pass, const float* row);

}  // namespace hornbeam::cpu
