#pragma once

#include "data/binned_views.h"

namespace hornbeam::cpu {

// Where the codes of a batch go.
struct CodeTarget {
  PageView page;
  int64_t first_page_row;  // that of the batch's row 0
  int64_t* next_cells;     // for each row of the batch, the place in `cells` to append at
  uint32_t* cells;         // both are null if no column is sparse
};

}  // namespace hornbeam::cpu
