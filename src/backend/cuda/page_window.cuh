#pragma once

#include "backend/cuda/fixed_gradients.cuh"
#include "data/page.h"

namespace hornbeam::cuda {

// Room on the GPU for one page at a time of those that lie in a file or in pinned memory. A pinned
// page travels into one pane while kernels read the page before it from the other.
class PageWindow {
 public:
  explicit PageWindow(Gpu& gpu) : gpu_(gpu) {}

  bool is_resident(const Page& page) const {
    return !page.backing && !gpu_.is_overflow(page.dense.data()) &&
           !gpu_.is_overflow(page.row_starts.data()) && !gpu_.is_overflow(page.cells.data());
  }

  // The page where kernels that are queued before the next call can read those parts of it.
  // `gradients`, if given, are the page's on the host, and are pointed to a copy likewise.
  PageView show(const Binning& binning, const Page& page, const PageParts& parts,
                GradientPlanes* gradients = nullptr);

  // For when kernels that are queued may have changed what is to be shown.
  void follow_kernels();

 private:
  using Event = std::unique_ptr<CUevent_st, cudaError_t (*)(cudaEvent_t)>;

  struct Pane {
    Buffer<uint8_t> dense;
    Buffer<int64_t> row_starts;
    Buffer<uint32_t> cells;
    Buffer<GradientPair> gradients;
    Event released{nullptr, cudaEventDestroy};
  };

  void mark(Event& event, cudaStream_t stream) const;
  void turn();
  template <class T>
  T* room_in(Buffer<T>& buffer, int64_t size, Residence residence = Residence::kResident);
  void send(void* to, const void* from, size_t bytes, std::atomic<int64_t>& tally);
  PageView send_page(const Binning& binning, const Page& page, const PageParts& parts);
  GradientPlanes send_gradients(GradientPlanes gradients, int64_t rows);

  Gpu& gpu_;
  Pane pane_;
  Pane other_pane_;
  Event handover_{nullptr, cudaEventDestroy};
};

}  // namespace hornbeam::cuda
