#pragma once

#include <memory>

#include "backend/cpu/simd.h"
#include "compute/explain/kernels.h"

namespace hornbeam::cpu {

// `threads` of zero or less asks for all available cores.
std::unique_ptr<ExplainKernels> make_explain_kernels(int threads, Simd simd = chosen_simd());

}  // namespace hornbeam::cpu
