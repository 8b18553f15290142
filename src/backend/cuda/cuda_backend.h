#pragma once

#include <memory>
#include <utility>

#include "compute/backend.h"
#include "compute/explain/kernels.h"

namespace hornbeam {

// An array has room neither on the GPU nor in pinned memory, under the current Budget.
class RowsOutgrowGpu : public InputError {
 public:
  using InputError::InputError;
};

}  // namespace hornbeam

// A build without CUDA links absent.cpp in place of the kernels.
namespace hornbeam::cuda {

bool is_built();

// Zero when there is no driver, no GPU or no CUDA in this build.
int device_count();

// These throw a DeviceError that says why, if that GPU cannot be used.
Memory& device_memory(int ordinal);
std::unique_ptr<Backend> make_backend(int ordinal, int threads);
std::unique_ptr<ExplainKernels> make_explain_kernels(int ordinal);

// A builder on that GPU whose pages, gradients and margins lie on the host.
std::unique_ptr<TreeBuilder> make_tree_builder_for_host_rows(int ordinal,
                                                             const BinnedMatrix& matrix);

// The bytes of pages, and of their rows' gradients, that have been sent to that GPU for a single
// use because it had no room to keep them.
std::pair<int64_t, int64_t> streamed_bytes(int ordinal);

// The GPU that an array of another library lies on. Waits for that library's work on it.
int adopt_foreign_array(const void* address);

}  // namespace hornbeam::cuda
