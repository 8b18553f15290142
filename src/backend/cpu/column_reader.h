#pragma once

#include "data/views.h"

namespace hornbeam::cpu {

// ColumnView::at for a run of rows, with the type's switch outside the loop.
inline void read_column(const ColumnView& view, int64_t first, int64_t count, float* out) {
  const ColumnView column = view;
  if (column.validity != nullptr || column.recode != nullptr) {
    for (int64_t i = 0; i < count; ++i) out[i] = column.at(first + i);
    return;
  }
  with_type(column.values.type, [&]<class T>(T) {
    const auto* values = reinterpret_cast<const T*>(column.values.address(first));
    const int64_t step = column.values.stride / static_cast<int64_t>(sizeof(T));
    if (step == 1) {
      for (int64_t i = 0; i < count; ++i) out[i] = static_cast<float>(values[i]);
    } else {
      for (int64_t i = 0; i < count; ++i) out[i] = static_cast<float>(values[i * step]);
    }
  });
  if (is_missing(column.missing)) return;
  for (int64_t i = 0; i < count; ++i) out[i] = out[i] == column.missing ? missing_value() : out[i];
}

}  // namespace hornbeam::cpu
