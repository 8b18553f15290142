#pragma once

#include <span>

#include "backend/cpu/simd.h"
#include "data/views.h"

namespace hornbeam::cpu {

// ColumnView::at for a run of rows, or for the listed ones.
void read_column(Simd simd, const ColumnView& column, int64_t first, int64_t count, float* out);
void read_column(const ColumnView& column, std::span<const int64_t> rows, float* out);

// Replaces the values that equal `marker` by NaN.
void mark_missing(float marker, float* values, int64_t count);

}  // namespace hornbeam::cpu
