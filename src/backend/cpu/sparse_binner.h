#pragma once

#include <vector>

#include "backend/cpu/code_target.h"
#include "backend/cpu/simd.h"
#include "data/binning.h"
#include "data/views.h"

namespace hornbeam::cpu {

// Bins sparse rows from `begin` to `end`, entry by entry.
class SparseBinner {
 public:
  // Borrows the binning.
  SparseBinner(Simd simd, const Binning& binning);

  // Writes how many sparse cells each row has, from counts[0] on.
  void count_cells(const SparseView& rows, int64_t begin, int64_t end, int64_t* counts) const;

  void bin(const SparseView& rows, int64_t begin, int64_t end, const CodeTarget& target) const;

 private:
  // All that most entries need of their column. Counts and indicators mostly lie in the first bin.
  struct Shortcut {
    float second_edge;    // below which the code is 1; NaN unless the column is numeric
    uint32_t first_cell;  // 0 unless the column is sparse
  };

  Simd simd_;
  const Binning& binning_;
  std::vector<Shortcut> shortcuts_;
};

}  // namespace hornbeam::cpu
