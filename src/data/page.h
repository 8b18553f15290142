#pragma once

#include <memory>
#include <vector>

#include "base/budget.h"
#include "data/binning.h"

namespace hornbeam {

// Row numbers within a page, and sums of two of them, fit 31 bits.
constexpr int64_t kMostPageRows = int64_t{1} << 30;

// The file behind a page whose arrays are mapped from it. Threads may share one.
class PageBacking {
 public:
  virtual ~PageBacking() = default;

  // Starts reading from the disk, and returns at once.
  virtual void prefetch(const PageParts& parts) const = 0;

  // Makes the parts safe to read until the step ends. Throws a FileError if they cannot be read, or
  // are no longer what was written.
  virtual void load(const PageParts& parts) const = 0;
};

// The codes of consecutive rows.
struct Page {
  int64_t first_row = 0;  // among this rank's rows
  int64_t rows = 0;
  Buffer<uint8_t> dense;  // the column blocks, one after another
  Buffer<int64_t> row_starts;
  Buffer<uint32_t> cells;
  std::shared_ptr<const PageBacking> backing;  // null for a page in memory

  // Keeps every column block aligned, and lets kernels work in whole tiles of rows.
  static constexpr int64_t kRowMultiple = 64;
  int64_t padded_rows() const { return ceil_div(rows, kRowMultiple) * kRowMultiple; }

  int64_t bytes() const {
    return static_cast<int64_t>(dense.bytes() + row_starts.bytes() + cells.bytes());
  }

  PageView view() const {
    return {rows, padded_rows(), dense.data(), row_starts.data(), cells.data()};
  }
};

// One rank's rows, binned. Copies share the pages.
struct BinnedMatrix {
  std::shared_ptr<const Binning> binning;
  std::vector<Page> pages;  // none is empty
  int64_t rows = 0;

  int64_t bytes() const {
    int64_t total = 0;
    for (const Page& page : pages) total += page.bytes();
    return total;
  }

  // Calls use(number) for each page in turn, as one step of a Budget, with those parts readable.
  template <class Use>
  void for_each_page(const PageParts& parts, const Use& use) const {
    for (size_t number = 0; number < pages.size(); ++number) {
      if (pages[number].backing) pages[number].backing->load(parts);
      // Most passes are followed by another, which starts again at the first page.
      if (const auto& next = pages[(number + 1) % pages.size()].backing) next->prefetch(parts);
      use(number);
      end_step();
    }
  }

  // These pages if they already lie in `memory`, otherwise a copy there. Pages in a file stay in
  // it.
  BinnedMatrix on(Memory& memory) const {
    BinnedMatrix moved = *this;
    for (Page& page : moved.pages) {
      if (page.backing) continue;
      page.dense = page.dense.on(memory);
      page.row_starts = page.row_starts.on(memory);
      page.cells = page.cells.on(memory);
    }
    return moved;
  }
};

}  // namespace hornbeam
