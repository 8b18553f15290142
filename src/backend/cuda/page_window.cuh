#pragma once

#include "backend/cuda/gpu.cuh"
#include "data/page.h"

namespace hornbeam::cuda {

// Room on the GPU for one page at a time of those that lie in a file or in pinned memory.
class PageWindow {
 public:
  explicit PageWindow(Gpu& gpu) : gpu_(gpu) {}

  bool is_resident(const Page& page) const {
    return !page.backing && !gpu_.is_overflow(page.dense.data()) &&
           !gpu_.is_overflow(page.row_starts.data());
  }

  // The page where kernels that are queued before the next call can read those parts of it.
  PageView show(const Binning& binning, const Page& page, const PageParts& parts);

 private:
  using Event = std::unique_ptr<CUevent_st, cudaError_t (*)(cudaEvent_t)>;

  // A pinned page travels into one pane while kernels read the page before it from the other.
  struct Pane {
    Buffer<uint8_t> dense;
    Event released{nullptr, cudaEventDestroy};
  };

  void mark(Event& event, cudaStream_t stream) const;
  void send_pinned(const Binning& binning, const Page& page, const PageParts& parts);

  Gpu& gpu_;
  Pane pane_;
  Pane other_pane_;
  Event arrived_{nullptr, cudaEventDestroy};
  Buffer<int64_t> row_starts_;
  Buffer<uint32_t> cells_;
};

}  // namespace hornbeam::cuda
