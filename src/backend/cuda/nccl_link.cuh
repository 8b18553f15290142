#pragma once

#include "backend/cuda/gpu.cuh"
#include "compute/device_link.h"

namespace hornbeam::cuda {

// Loads NCCL only when asked for its obstacle: HORNBEAM_NCCL_LIBRARY, or else libnccl.so.2.
std::unique_ptr<DeviceLink> make_nccl_link(Gpu& gpu);

}  // namespace hornbeam::cuda
