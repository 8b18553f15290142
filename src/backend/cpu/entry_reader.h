#pragma once

#include <array>

#include "backend/cpu/column_reader.h"

namespace hornbeam::cpu {

// Reads the entries of sparse rows in ascending order of row, converting many values at a time.
class EntryReader {
 public:
  // Converts ahead as far as the rows before `end_row`.
  EntryReader(Simd simd, const SparseView& rows, int64_t end_row)
      : simd_(simd), rows_(rows), limit_(rows.row_starts[end_row]) {}

  // Calls visit(column, value), with NaN for a value that is missing.
  template <class Visit>
  void for_each_entry(int64_t row, const Visit& visit) {
    const int32_t* columns = rows_.columns;
    for (int64_t at = rows_.row_starts[row], end = rows_.row_starts[row + 1]; at < end;) {
      if (at >= end_) {
        begin_ = at;
        end_ = lesser(at + std::ssize(values_), limit_);
        read_column(simd_, rows_.entries, begin_, end_ - begin_, values_.data());
      }
      const float* value = values_.data() + (at - begin_);
      for (const int64_t stop = lesser(end, end_); at < stop; ++at) visit(columns[at], *value++);
    }
  }

 private:
  Simd simd_;
  const SparseView& rows_;
  int64_t limit_;
  int64_t begin_ = 0;  // the entries that values_ holds
  int64_t end_ = 0;
  std::array<float, 256> values_;
};

}  // namespace hornbeam::cpu
