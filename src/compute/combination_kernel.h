#pragma once

#include "compute/explain/records.h"
#include "math/combination.h"
#include "math/kernel_list.h"

namespace hornbeam {

// Fills in the sums and ratios of packed rows. Runs over the rows of each column in turn.
struct FillCombinations {
  struct Column {
    Combination rule;
    int32_t sources[kMostSources];  // these and `index` are indices in a packed row
    int32_t index;
  };

  const Column* columns;
  int64_t rows;
  Tiled<float> tiles;

  template <int32_t kLanes>
  HB_PORTABLE void over(int64_t begin, int64_t end) const {
    while (begin < end) {
      const Column column = columns[begin / rows];
      const int64_t row = begin % rows;
      const int64_t count =
          lesser(lesser(rows - row, tiles.lanes - row % tiles.lanes), end - begin);
      float* first = tiles.of(row);
      HB_INDEPENDENT_LOOP
      for (int64_t i = 0; i < count; ++i) {
        first[column.index * tiles.lanes + i] =
            column.rule.of([&](int32_t at) { return first[column.sources[at] * tiles.lanes + i]; });
      }
      begin += count;
    }
  }
};

}  // namespace hornbeam
