#include "backend/cpu/growing/sparse_index.h"

#include <numeric>

namespace hornbeam::cpu {

SparseIndex::SparseIndex(const Binning& binning, const PageView& page, int64_t begin, int64_t end)
    : first_cell_(binning.first_sparse_cell) {
  const std::span<const uint32_t> entries(page.cells + page.row_starts[begin],
                                          page.cells + page.row_starts[end]);
  const int32_t cells = binning.cells() - first_cell_;
  if (std::ssize(entries) < cells || entries.size() > UINT32_MAX) return;
  // Counts lie two places on, so that filling moves each cell's start into its own place.
  starts_.resize(size_t{2} + cells);
  for (const uint32_t cell : entries) ++starts_[cell - first_cell_ + 2];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  rows_.resize(entries.size());
  for (int64_t row = begin; row < end; ++row) {
    for (int64_t entry = page.row_starts[row]; entry < page.row_starts[row + 1]; ++entry) {
      rows_[starts_[page.cells[entry] - first_cell_ + 1]++] = static_cast<StripeRow>(row - begin);
    }
  }
}

}  // namespace hornbeam::cpu
