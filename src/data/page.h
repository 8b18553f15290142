#pragma once

#include <memory>
#include <vector>

#include "base/memory.h"
#include "data/binning.h"

namespace hornbeam {

// Row numbers within a page, and sums of two of them, fit 31 bits.
constexpr int64_t kMostPageRows = int64_t{1} << 30;

// The codes of consecutive rows.
struct Page {
  int64_t first_row = 0;  // among this rank's rows
  int64_t rows = 0;
  Buffer<uint8_t> dense;  // the groups, one after another
  Buffer<int64_t> row_starts;
  Buffer<uint32_t> cells;

  // Keeps every group aligned, and lets kernels work in whole tiles of rows.
  static constexpr int64_t kRowMultiple = 64;
  int64_t padded_rows() const { return ceil_div(rows, kRowMultiple) * kRowMultiple; }

  PageView view() const {
    return {rows, padded_rows(), dense.data(), row_starts.data(), cells.data()};
  }
};

// One rank's rows, binned. Copies share the pages.
struct BinnedMatrix {
  std::shared_ptr<const Binning> binning;
  std::vector<Page> pages;  // none is empty
  int64_t rows = 0;

  // These pages if they already lie in `memory`, otherwise a copy there.
  BinnedMatrix on(Memory& memory) const {
    BinnedMatrix moved = *this;
    for (Page& page : moved.pages) {
      page.dense = page.dense.on(memory);
      page.row_starts = page.row_starts.on(memory);
      page.cells = page.cells.on(memory);
    }
    return moved;
  }
};

}  // namespace hornbeam
