#include <utility>

#include "backend/cuda/page_window.cuh"

namespace hornbeam::cuda {
namespace {

constexpr const char* kStreaming = "streaming a page";

// Calls use(first byte, bytes) for the dense codes of those parts. Neighbouring blocks go together.
template <class Use>
void for_each_run(const Binning& binning, const Page& page, const PageParts& parts,
                  const Use& use) {
  for (auto next = parts.blocks.begin(); next != parts.blocks.end();) {
    const int64_t first = binning.blocks[*next].offset;
    int64_t end = first;
    for (; next != parts.blocks.end() && binning.blocks[*next].offset == end; ++next) {
      end += binning.blocks[*next].stride;
    }
    use(first * page.padded_rows(), (end - first) * page.padded_rows());
  }
}

}  // namespace

PageView PageWindow::show(const Binning& binning, const Page& page, const PageParts& parts,
                          GradientPlanes* gradients) {
  const bool resident = is_resident(page);
  if (resident && gradients == nullptr) return page.view();
  const CurrentGpu current(gpu_.device().cuda_ordinal);
  turn();
  const PageView view = resident ? page.view() : send_page(binning, page, parts);
  if (gradients != nullptr) *gradients = send_gradients(*gradients, page.rows);
  mark(handover_, gpu_.copy_stream());
  check(cudaStreamWaitEvent(gpu_.stream(), handover_.get()), kStreaming);
  return view;
}

void PageWindow::follow_kernels() {
  const CurrentGpu current(gpu_.device().cuda_ordinal);
  mark(handover_, gpu_.stream());
  check(cudaStreamWaitEvent(gpu_.copy_stream(), handover_.get()), kStreaming);
}

void PageWindow::mark(Event& event, cudaStream_t stream) const {
  if (!event) {
    cudaEvent_t created = nullptr;
    check(cudaEventCreateWithFlags(&created, cudaEventDisableTiming), kStreaming);
    event.reset(created);
  }
  check(cudaEventRecord(event.get(), stream), kStreaming);
}

// Changes panes. Copies then wait for the kernels that read the new one's last page.
void PageWindow::turn() {
  mark(pane_.released, gpu_.stream());
  std::swap(pane_, other_pane_);
  if (pane_.released) {
    check(cudaStreamWaitEvent(gpu_.copy_stream(), pane_.released.get()), kStreaming);
  }
}

template <class T>
T* PageWindow::room_in(Buffer<T>& buffer, int64_t size, Residence residence) {
  if (buffer.size() < size) {
    buffer.ensure(gpu_, size, residence);
    follow_kernels();  // some may still be using the memory that was handed out
  }
  return buffer.data();
}

void PageWindow::send(void* to, const void* from, size_t bytes, std::atomic<int64_t>& tally) {
  tally += static_cast<int64_t>(bytes);
  if (!gpu_.is_overflow(from)) return gpu_.copy(to, from, bytes);
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, gpu_.copy_stream()), kStreaming);
}

PageView PageWindow::send_page(const Binning& binning, const Page& page, const PageParts& parts) {
  std::atomic<int64_t>& tally = gpu_.streamed().of_pages;
  const auto send_whole = [&]<class T>(const Buffer<T>& values, Buffer<T>& room) {
    send(room_in(room, values.size()), values.data(), values.bytes(), tally);
    return room.data();
  };
  PageView view{page.rows, page.padded_rows(), room_in(pane_.dense, page.dense.size())};
  for_each_run(binning, page, parts, [&](int64_t first, int64_t bytes) {
    send(view.dense + first, page.dense.data() + first, bytes, tally);
  });
  if (parts.sparse) {
    view.row_starts = send_whole(page.row_starts, pane_.row_starts);
    view.cells = send_whole(page.cells, pane_.cells);
  }
  return view;
}

GradientPlanes PageWindow::send_gradients(GradientPlanes gradients, int64_t rows) {
  // A page's share of the GPU's memory has room for two planes.
  GradientPair* room = room_in(pane_.gradients, gradients.count * rows,
                               gradients.count <= 2 ? Residence::kResident : Residence::kPageable);
  for (int32_t plane = 0; plane < gradients.count; ++plane) {
    send(room + plane * rows, gradients.plane(plane), rows * sizeof(GradientPair),
         gpu_.streamed().of_gradients);
  }
  return {room, rows, gradients.count};
}

}  // namespace hornbeam::cuda
