#pragma once

#include <memory>

#include "compute/explain/kernels.h"

namespace hornbeam::cuda {

// Throws a DeviceError that says why, if that GPU cannot be used.
std::unique_ptr<ExplainKernels> make_explain_kernels(int ordinal);

}  // namespace hornbeam::cuda
