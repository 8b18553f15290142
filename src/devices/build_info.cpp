#include "devices/build_info.h"

#include "backend/cpu/simd.h"
#include "backend/cuda/cuda_backend.h"

namespace hornbeam {

bool is_built_with_cuda() { return cuda::is_built(); }
int gpu_count() { return cuda::device_count(); }
std::pair<int64_t, int64_t> gpu_streamed_bytes() { return cuda::streamed_bytes(0); }
std::string_view simd_in_use() { return cpu::name_of(cpu::chosen_simd()); }

}  // namespace hornbeam
