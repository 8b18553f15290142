#include "backend/cuda/cuda_backend.h"
#include "compute/tree_builder.h"

namespace hornbeam::cuda {
namespace {

[[noreturn]] void refuse() {
  throw DeviceError(
      "cannot use a GPU: this build of Hornbeam has no CUDA support; "
      "install it again with nvcc on the PATH");
}

}  // namespace

bool is_built() { return false; }
int device_count() { return 0; }
Memory& device_memory(int /*ordinal*/) { refuse(); }
std::unique_ptr<Backend> make_backend(int /*ordinal*/, int /*threads*/) { refuse(); }
std::unique_ptr<ExplainKernels> make_explain_kernels(int /*ordinal*/) { refuse(); }
std::pair<int64_t, int64_t> streamed_bytes(int /*ordinal*/) { refuse(); }
std::unique_ptr<TreeBuilder> make_tree_builder_for_host_rows(int /*ordinal*/,
                                                             const BinnedMatrix& /*matrix*/) {
  refuse();
}
int adopt_foreign_array(const void* /*address*/) { refuse(); }

}  // namespace hornbeam::cuda
