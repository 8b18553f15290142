#pragma once

#include <memory>

#include "backend/cpu/simd.h"
#include "compute/backend.h"

namespace hornbeam::cpu {

// `threads` of zero or less asks for all available cores.
std::unique_ptr<Backend> make_backend(int threads, Simd simd = chosen_simd());

}  // namespace hornbeam::cpu
