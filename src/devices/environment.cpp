#include "devices/environment.h"

#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/explain/explain_kernels.h"
#include "backend/cuda/explain_kernels.h"
#include "ingest/copy.h"

namespace hornbeam {

std::unique_ptr<Backend> make_backend(Device device, int threads) {
  return device.is_cuda() ? cuda::make_backend(device.cuda_ordinal) : cpu::make_backend(threads);
}

std::unique_ptr<ExplainKernels> make_explain_kernels(Device device, int threads) {
  return device.is_cuda() ? cuda::make_explain_kernels(device.cuda_ordinal)
                          : cpu::make_explain_kernels(threads);
}

Buffer<float> planes_for(Backend& backend, const Table& table) {
  const Device home = device_of(table);
  const bool readable = !home.is_cuda() || home == backend.memory().device();
  Buffer<float> planes =
      readable ? copy_to_planes(backend, table) : copy_to_planes(*make_backend(home, 1), table);
  // The table's owner may reuse its memory as soon as this returns.
  planes.memory().synchronize();
  return planes.on(backend.memory());
}

}  // namespace hornbeam
