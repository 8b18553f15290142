#pragma once

#include <memory>

#include "compute/backend.h"

// A build without CUDA links absent.cpp in place of the kernels.
namespace hornbeam::cuda {

bool is_built();

// Zero when there is no driver, no GPU or no CUDA in this build.
int device_count();

// Both throw a DeviceError that says why, if that GPU cannot be used.
Memory& device_memory(int ordinal);
std::unique_ptr<Backend> make_backend(int ordinal);

// The GPU that an array of another library lies on. Waits for that library's work on it.
int adopt_foreign_array(const void* address);

}  // namespace hornbeam::cuda
