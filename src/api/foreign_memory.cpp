#include "api/foreign_memory.h"

#include "backend/cuda/cuda_backend.h"

namespace hornbeam {

Memory& memory_of_foreign_array(const void* address) {
  return cuda::device_memory(cuda::adopt_foreign_array(address));
}

}  // namespace hornbeam
