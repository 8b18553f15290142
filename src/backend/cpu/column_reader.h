#pragma once

#include "backend/cpu/simd.h"
#include "data/views.h"

namespace hornbeam::cpu {

// ColumnView::at for a run of rows.
void read_column(Simd simd, const ColumnView& column, int64_t first, int64_t count, float* out);

}  // namespace hornbeam::cpu
