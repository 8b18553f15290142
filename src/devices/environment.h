#pragma once

#include <memory>
#include <string_view>

#include "backend/cuda/cuda_backend.h"
#include "comm/row_share.h"
#include "compute/context.h"
#include "data/page.h"
#include "data/table.h"

namespace hornbeam {

// How a call is carried out. Nothing here changes what the group as a whole computes.
struct Environment {
  int threads = 0;                      // unless `nthread` says otherwise; 0 is default_threads()
  std::shared_ptr<Communicator> group;  // null for a single process
  int64_t page_rows = kMostPageRows;
  std::vector<RowRun> row_runs{};  // of the matrices that are made; see RowShare
  bool rows_on_host = false;       // whether a GPU only grows the trees; see retry_on_full_gpu
  bool by_column = false;          // whether the matrices that are made are split by column

  Communicator& communicator() const { return group ? *group : single_process(); }
  bool operator==(const Environment&) const = default;
};

// Returns call(environment). Under a memory limit, the arrays that a GPU keeps for each row may fit
// neither there nor in pinned memory. The call is then made a second time, with `rows_on_host` set,
// so it must change nothing when it throws. A group of several workers gets the error instead,
// because the others are in the middle of the call.
template <class Call>
auto retry_on_full_gpu(const Environment& environment, const Call& call) {
  try {
    return call(environment);
  } catch (const RowsOutgrowGpu&) {
    if (environment.rows_on_host || environment.communicator().size() > 1) throw;
  }
  Environment on_host = environment;
  on_host.rows_on_host = true;
  return call(on_host);
}

// Throws a DeviceError if the device cannot be used.
std::unique_ptr<Backend> make_backend(Device device, int threads);
std::unique_ptr<ExplainKernels> make_explain_kernels(Device device, int threads);
// The same as make_backend, unless the environment keeps the rows on the host.
std::unique_ptr<Backend> make_training_backend(Device device, const Environment& environment);

inline Device device_of(const Table& table) { return table.memory().device(); }

// Rows that lie on a GPU are scored there, and others on the `wanted` device.
inline Device device_for_rows_in(const Memory& home, Device wanted) {
  return home.is_host() ? wanted : home.device();
}

// Throws a DeviceError if the device cannot be used.
Memory& memory_of(Device device);

// Copies a dense table to planes in the back end's memory, from whichever device it lies on.
Buffer<float> planes_for(Backend& backend, const Table& table);

// The memory of the GPU on which another library's array lies. Waits for that library's work.
Memory& memory_of_foreign_array(const void* address);

// Makes it safe to free a GPU array that another library was lent, and may still have work queued
// on.
void wait_for_borrowers(const void* address) noexcept;

bool is_built_with_cuda();

// Zero when there is no driver, no GPU or no CUDA in this build.
int gpu_count();

// The bytes of pages, and of gradients, that have streamed to the first GPU.
std::pair<int64_t, int64_t> gpu_streamed_bytes();

// The instruction set that CPU kernels use now: "baseline", "avx2" or "avx512".
std::string_view simd_in_use();

}  // namespace hornbeam
