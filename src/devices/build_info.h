#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

namespace hornbeam {

bool is_built_with_cuda();

// Zero when there is no driver, no GPU or no CUDA in this build.
int gpu_count();

// The bytes of pages, and of gradients, that have streamed to the first GPU.
std::pair<int64_t, int64_t> gpu_streamed_bytes();

// The instruction set that CPU kernels use now: "baseline", "avx2" or "avx512".
std::string_view simd_in_use();

}  // namespace hornbeam
