#pragma once

#include <span>

#include "data/binning.h"

namespace hornbeam::cpu {

// A row's number within its stripe.
using StripeRow = uint16_t;

// The rows of one stripe that have each sparse cell. Dividing a large node by a sparse column then
// visits the column's few values, where it would otherwise search every row for them.
class SparseIndex {
 public:
  SparseIndex() = default;

  // Stays empty if the rows have fewer values than the binning has sparse cells.
  SparseIndex(const Binning& binning, const PageView& page, int64_t begin, int64_t end);

  bool empty() const { return starts_.empty(); }

  // The rows whose code in the column is from `first` up to `end`, both 1 or more.
  std::span<const StripeRow> rows(const BinnedColumn& column, int32_t first, int32_t end) const {
    const uint32_t* starts = starts_.data() + (column.first_cell - first_cell_);
    return {rows_.data() + starts[first], rows_.data() + starts[end]};
  }

 private:
  int32_t first_cell_ = 0;
  std::vector<uint32_t> starts_;
  std::vector<StripeRow> rows_;
};

}  // namespace hornbeam::cpu
