#include "backend/cpu/column_reader.h"

namespace hornbeam::cpu {
namespace {

// Turns stored numbers into the column's values. row_of(i) is the row that values[i] came from.
template <class RowOf>
void interpret(const ColumnView& column, float* values, int64_t count, RowOf row_of) {
  if (column.recode == nullptr) {
    mark_missing(column.missing, values, count);
  } else {
    const ColumnView view = column;  // a copy, which the stores cannot change
    for (int64_t i = 0; i < count; ++i) values[i] = view.recoded(values[i]);
  }
  for (int64_t i = 0; column.validity != nullptr && i < count; ++i) {
    if (column.is_null(row_of(i))) values[i] = missing_value();
  }
}

}  // namespace

void mark_missing(float marker, float* values, int64_t count) {
  if (is_missing(marker)) return;
  for (int64_t i = 0; i < count; ++i) values[i] = values[i] == marker ? missing_value() : values[i];
}

void read_column(Simd simd, const ColumnView& column, int64_t first, int64_t count, float* out) {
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
  interpret(column, out, count, [first](int64_t i) { return first + i; });
}

void read_column(const ColumnView& column, std::span<const int64_t> rows, float* out) {
  with_type(column.values.type, [&]<class T>(T) {
    for (size_t i = 0; i < rows.size(); ++i) {
      out[i] = static_cast<float>(*reinterpret_cast<const T*>(column.values.address(rows[i])));
    }
  });
  interpret(column, out, std::ssize(rows), [rows](int64_t i) { return rows[i]; });
}

}  // namespace hornbeam::cpu
