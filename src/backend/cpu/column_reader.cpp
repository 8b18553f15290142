#include "backend/cpu/column_reader.h"

namespace hornbeam::cpu {

void read_column(Simd simd, const ColumnView& column, int64_t first, int64_t count, float* out) {
  if (column.recode != nullptr) {
    for (int64_t i = 0; i < count; ++i) out[i] = column.at(first + i);
    return;
  }
  with_type(column.values.type, [&]<class T>(T) {
    const auto* values = reinterpret_cast<const T*>(column.values.address(first));
    const int64_t step = column.values.stride / static_cast<int64_t>(sizeof(T));
    if (step != 1) {
      for (int64_t i = 0; i < count; ++i) out[i] = static_cast<float>(values[i * step]);
      return;
    }
    with_simd(simd, [=](auto) {
      for (int64_t i = 0; i < count; ++i) out[i] = static_cast<float>(values[i]);
    });
  });
  if (const float marker = column.missing; !is_missing(marker)) {
    for (int64_t i = 0; i < count; ++i) out[i] = out[i] == marker ? missing_value() : out[i];
  }
  for (int64_t i = 0; column.validity != nullptr && i < count; ++i) {
    if (column.is_null(first + i)) out[i] = missing_value();
  }
}

}  // namespace hornbeam::cpu
