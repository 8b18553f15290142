#include "api/build_info.h"

#include "backend/cpu/simd.h"
#include "backend/cuda/cuda_backend.h"

namespace hornbeam {

bool is_built_with_cuda() { return cuda::is_built(); }
int gpu_count() { return cuda::device_count(); }
std::string_view simd_in_use() { return cpu::name_of(cpu::chosen_simd()); }

}  // namespace hornbeam
