#include "devices/foreign_memory.h"

#include "backend/cuda/cuda_backend.h"

namespace hornbeam {

Memory& memory_of_foreign_array(const void* address) {
  return cuda::device_memory(cuda::adopt_foreign_array(address));
}

void wait_for_borrowers(const void* address) noexcept {
  try {
    cuda::adopt_foreign_array(address);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a failed GPU runs nothing more
  }
}

}  // namespace hornbeam
