#include "devices/environment.h"

#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/simd.h"
#include "compute/tree_builder.h"
#include "ingest/copy.h"

namespace hornbeam {
namespace {

// Grows trees on a GPU and does all else on the CPU, so that what is kept for each row lies on the
// host, from where it can be paged to the disk.
class HostRowsBackend final : public cpu::CpuBackend {
 public:
  HostRowsBackend(Device gpu, int threads)
      : CpuBackend(threads), gpu_(cuda::device_memory(gpu.cuda_ordinal)) {}

  Memory& tree_memory() const override { return gpu_; }

  std::unique_ptr<TreeBuilder> make_tree_builder(const BinnedMatrix& matrix) override {
    return cuda::make_tree_builder_for_host_rows(gpu_.device().cuda_ordinal, matrix);
  }

 private:
  Memory& gpu_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(Device device, int threads) {
  if (device.is_cuda()) return cuda::make_backend(device.cuda_ordinal, threads);
  return std::make_unique<cpu::CpuBackend>(threads);
}

std::unique_ptr<Backend> make_training_backend(Device device, const Environment& environment) {
  if (!environment.rows_on_host || !device.is_cuda())
    return make_backend(device, environment.threads);
  return std::make_unique<HostRowsBackend>(device, environment.threads);
}

std::unique_ptr<ExplainKernels> make_explain_kernels(Device device, int threads) {
  return device.is_cuda() ? cuda::make_explain_kernels(device.cuda_ordinal)
                          : cpu::make_explain_kernels(threads);
}

Memory& memory_of(Device device) {
  return device.is_cuda() ? cuda::device_memory(device.cuda_ordinal) : host_memory();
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

Memory& memory_of_foreign_array(const void* address) {
  return cuda::device_memory(cuda::adopt_foreign_array(address));
}

void wait_for_borrowers(const void* address) noexcept {
  try {
    cuda::adopt_foreign_array(address);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a failed GPU runs nothing more
  }
}

bool is_built_with_cuda() { return cuda::is_built(); }
int gpu_count() { return cuda::device_count(); }
std::pair<int64_t, int64_t> gpu_streamed_bytes() { return cuda::streamed_bytes(0); }
std::string_view simd_in_use() { return cpu::name_of(cpu::chosen_simd()); }

}  // namespace hornbeam
