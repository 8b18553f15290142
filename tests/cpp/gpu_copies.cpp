#include "gpu_copies.h"

#include "backend/cuda/cuda_backend.h"

std::shared_ptr<const void> copy_to_gpu(const void* values, std::size_t bytes) {
  const std::span all(static_cast<const char*>(values), bytes);
  return hornbeam::Buffer<char>::from_host(hornbeam::cuda::device_memory(0), all).owner();
}

void copy_from_gpu(void* to, const void* from, std::size_t bytes) {
  hornbeam::cuda::device_memory(0).copy(to, from, bytes);
}
