#include "ingest/take_rows.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/orders.h"

namespace hornbeam {
namespace {

// Fills one page with rows of a matrix on the host, reading the matrix a page at a time.
class PageTaker {
 public:
  PageTaker(const BinnedMatrix& matrix, std::span<const int64_t> rows, const Threads& threads)
      : matrix_(matrix), rows_(rows), threads_(threads), places_(matrix.pages.size()) {
    if (places_.size() == 1) {
      places_.front() = numbers_below<int32_t>(std::ssize(rows));
      return;
    }
    for (int32_t place = 0; place < std::ssize(rows); ++place) {
      const auto after = std::ranges::upper_bound(matrix.pages, rows[place], {}, &Page::first_row);
      places_[after - matrix.pages.begin() - 1].push_back(place);
    }
  }

  Page take(int64_t first_row) const {
    Page page{first_row, std::ssize(rows_)};
    take_dense(page);
    if (!matrix_.binning->sparse_columns.empty()) take_sparse(page);
    return page;
  }

 private:
  template <class T>
  static Buffer<T> uncounted_zeros(int64_t size) {
    return uncounted([&] { return Buffer<T>::zeros(host_memory(), size); });
  }

  // Calls copy(page of the matrix, row in that page, row of the result), on several threads.
  template <class Copy>
  void for_each_row(const PageParts& parts, const Copy& copy) const {
    // Large shares keep threads from faulting on the same huge page.
    const int64_t grain =
        clamped<int64_t>(std::ssize(rows_) / (4 * threads_.count()), 8192, 1 << 18);
    matrix_.for_each_page(parts, [&](size_t number) {
      const Page& page = matrix_.pages[number];
      const std::vector<int32_t>& places = places_[number];
      threads_.run_ranges(std::ssize(places), grain, [&](int64_t begin, int64_t end, int) {
        const PageView from = page.view();
        for (int64_t i = begin; i < end; ++i) {
          copy(from, rows_[places[i]] - page.first_row, int64_t{places[i]});
        }
      });
    });
  }

  void take_dense(Page& page) const {
    const Binning& binning = *matrix_.binning;
    page.dense = uncounted(
        [&] { return Buffer<uint8_t>(host_memory(), page.padded_rows() * binning.row_bytes); });
    const PageView to = page.view();
    for (int32_t number = 0; number < std::ssize(binning.blocks); ++number) {
      const ColumnBlock& block = binning.blocks[number];
      std::fill_n(to.block_at(block.offset) + page.rows * block.stride,
                  (page.padded_rows() - page.rows) * block.stride, 0);
      for_each_row({{number}}, [to = to.block_at(block.offset), block](const PageView& from,
                                                                       int64_t row, int64_t place) {
        const uint8_t* codes = from.block_at(block.offset) + row * block.stride;
        // A copy of unknown length is a call, which keeps few rows in flight.
        for (int32_t byte = 0; byte < kColumnBlockBytes; byte += sizeof(uint64_t)) {
          if (byte < block.stride)
            std::memcpy(to + place * block.stride + byte, codes + byte, sizeof(uint64_t));
        }
      });
    }
  }

  void take_sparse(Page& page) const {
    const PageParts parts{.sparse = true};
    page.row_starts = uncounted_zeros<int64_t>(page.rows + 1);
    int64_t* starts = page.row_starts.data();
    for_each_row(parts, [&](const PageView& from, int64_t row, int64_t place) {
      starts[place + 1] = from.row_starts[row + 1] - from.row_starts[row];
    });
    std::partial_sum(starts, starts + page.rows + 1, starts);
    page.cells = uncounted_zeros<uint32_t>(starts[page.rows]);
    for_each_row(parts, [&](const PageView& from, int64_t row, int64_t place) {
      std::copy_n(from.cells + from.row_starts[row], starts[place + 1] - starts[place],
                  page.cells.data() + starts[place]);
    });
  }

  const BinnedMatrix& matrix_;
  std::span<const int64_t> rows_;
  const Threads& threads_;
  std::vector<std::vector<int32_t>> places_;  // for each page of the matrix, the rows that it fills
};

}  // namespace

BinnedMatrix take_rows(const BinnedMatrix& matrix, std::span<const int64_t> rows, int64_t page_rows,
                       const Threads& threads) {
  BinnedMatrix taken{matrix.binning, {}, std::ssize(rows)};
  if (rows.empty()) return taken;
  const BinnedMatrix on_host = matrix.on(host_memory());
  for (int64_t first = 0; first < taken.rows; first += page_rows) {
    const auto part = rows.subspan(first, lesser(page_rows, taken.rows - first));
    taken.pages.push_back(PageTaker(on_host, part, threads).take(first));
  }
  const Page& source = matrix.pages.front();
  return taken.on(source.dense.empty() ? source.row_starts.memory() : source.dense.memory());
}

}  // namespace hornbeam
