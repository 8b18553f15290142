#pragma once

#include <memory>

#include "backend/cuda/cuda_backend.h"
#include "comm/row_share.h"
#include "compute/context.h"
#include "data/page.h"
#include "data/table.h"

namespace hornbeam {

class ExplainKernels;  // compute/explain/kernels.h

// How a call is carried out. Nothing here changes what the group as a whole computes.
struct Environment {
  int threads = 0;                      // unless `nthread` says otherwise; 0 is default_threads()
  std::shared_ptr<Communicator> group;  // null for a single process
  int64_t page_rows = kMostPageRows;
  std::vector<RowRun> row_runs{};  // of the matrices that are made; see RowShare
  bool rows_on_host = false;       // whether a GPU only grows the trees; see retry_on_full_gpu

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

// How many models can train side by side. A GPU runs one kernel at a time.
inline int models_at_once(Device device, int threads) { return device.is_cuda() ? 1 : threads; }

// Copies a dense table to planes in the back end's memory, from whichever device it lies on.
Buffer<float> planes_for(Backend& backend, const Table& table);

}  // namespace hornbeam
