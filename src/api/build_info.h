#pragma once

#include <string_view>

namespace hornbeam {

bool is_built_with_cuda();

// Zero when there is no driver, no GPU or no CUDA in this build.
int gpu_count();

// The instruction set that CPU kernels use now: "baseline", "avx2" or "avx512".
std::string_view simd_in_use();

}  // namespace hornbeam
