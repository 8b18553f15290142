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
  bool rows_on_host = false;       // whether a GPU only grows the trees; see make_host_rows_backend

  Communicator& communicator() const { return group ? *group : single_process(); }
  bool operator==(const Environment&) const = default;
};

// For a second attempt at a call, in the handler of its RowsOutgrowGpu. Throws that again if it was
// the second already, or if other ranks are in the middle of the call.
Environment with_rows_on_host(Environment environment);

// Throws a DeviceError if the device cannot be used.
std::unique_ptr<Backend> make_backend(Device device, int threads);
std::unique_ptr<ExplainKernels> make_explain_kernels(Device device, int threads);

// Where the table's values lie.
Device device_of(const Table& table);

// Copies a dense table to planes in the back end's memory, from whichever device it lies on.
Buffer<float> planes_for(Backend& backend, const Table& table);

}  // namespace hornbeam
