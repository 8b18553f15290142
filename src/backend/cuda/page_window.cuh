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

  // The page where kernels can read those parts of it, until the next call.
  PageView show(const Binning& binning, const Page& page, const PageParts& parts) {
    return is_resident(page) ? page.view() : copy_of(binning, page, parts).view();
  }

  // Shares the window's memory.
  Page copy_of(const Binning& binning, const Page& page, const PageParts& parts) {
    dense_.ensure(gpu_, page.dense.size(), Residence::kResident);
    // Neighbouring groups travel together.
    for (auto next = parts.groups.begin(); next != parts.groups.end();) {
      const int64_t first = binning.groups[*next].offset;
      int64_t end = first;
      for (; next != parts.groups.end() && binning.groups[*next].offset == end; ++next) {
        end += binning.groups[*next].stride;
      }
      gpu_.copy(dense_.data() + first * page.padded_rows(), page.view().group_at(first),
                (end - first) * page.padded_rows());
    }
    if (!parts.sparse) return {page.first_row, page.rows, dense_};
    gpu_.upload<int64_t>({page.row_starts.data(), static_cast<size_t>(page.row_starts.size())},
                         row_starts_);
    gpu_.upload<uint32_t>({page.cells.data(), static_cast<size_t>(page.cells.size())}, cells_);
    return {page.first_row, page.rows, dense_, row_starts_, cells_};
  }

 private:
  Gpu& gpu_;
  Buffer<uint8_t> dense_;
  Buffer<int64_t> row_starts_;
  Buffer<uint32_t> cells_;
};

}  // namespace hornbeam::cuda
