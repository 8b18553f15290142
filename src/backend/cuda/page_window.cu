#include <utility>

#include "backend/cuda/page_window.cuh"

namespace hornbeam::cuda {
namespace {

constexpr const char* kStreaming = "streaming a page";

// Calls use(first byte, bytes) for the dense codes of those parts. Neighbouring groups go together.
template <class Use>
void for_each_run(const Binning& binning, const Page& page, const PageParts& parts,
                  const Use& use) {
  for (auto next = parts.groups.begin(); next != parts.groups.end();) {
    const int64_t first = binning.groups[*next].offset;
    int64_t end = first;
    for (; next != parts.groups.end() && binning.groups[*next].offset == end; ++next) {
      end += binning.groups[*next].stride;
    }
    use(first * page.padded_rows(), (end - first) * page.padded_rows());
  }
}

}  // namespace

PageView PageWindow::show(const Binning& binning, const Page& page, const PageParts& parts) {
  if (is_resident(page)) return page.view();
  if (page.backing) {
    pane_.dense.ensure(gpu_, page.dense.size(), Residence::kResident);
    for_each_run(binning, page, parts, [&](int64_t first, int64_t bytes) {
      gpu_.copy(pane_.dense.data() + first, page.dense.data() + first, bytes);
    });
  } else {
    send_pinned(binning, page, parts);
  }
  PageView view{page.rows, page.padded_rows(), pane_.dense.data()};
  if (parts.sparse) {
    view.row_starts =
        gpu_.upload(std::span<const int64_t>(page.row_starts.data(), page.rows + 1), row_starts_);
    view.cells =
        gpu_.upload(std::span<const uint32_t>(page.cells.data(), page.cells.size()), cells_);
  }
  return view;
}

void PageWindow::mark(Event& event, cudaStream_t stream) const {
  if (!event) {
    cudaEvent_t created = nullptr;
    check(cudaEventCreateWithFlags(&created, cudaEventDisableTiming), kStreaming);
    event.reset(created);
  }
  check(cudaEventRecord(event.get(), stream), kStreaming);
}

void PageWindow::send_pinned(const Binning& binning, const Page& page, const PageParts& parts) {
  const CurrentGpu current(gpu_.device().cuda_ordinal);
  mark(pane_.released, gpu_.stream());
  std::swap(pane_, other_pane_);
  if (!pane_.released || pane_.dense.size() < page.dense.size()) {
    pane_.dense.ensure(gpu_, page.dense.size(), Residence::kResident);
    mark(pane_.released, gpu_.stream());
  }
  check(cudaStreamWaitEvent(gpu_.copy_stream(), pane_.released.get()), kStreaming);
  for_each_run(binning, page, parts, [&](int64_t first, int64_t bytes) {
    check(cudaMemcpyAsync(pane_.dense.data() + first, page.dense.data() + first, bytes,
                          cudaMemcpyDefault, gpu_.copy_stream()),
          kStreaming);
  });
  mark(arrived_, gpu_.copy_stream());
  check(cudaStreamWaitEvent(gpu_.stream(), arrived_.get()), kStreaming);
}

}  // namespace hornbeam::cuda
