#pragma once

#include "base/memory.h"

namespace hornbeam {

// Rows that arrive in parts, kept in one array that a Budget may page.
template <class T>
class GrowingPlanes {
 public:
  int64_t rows() const { return rows_; }
  int32_t columns() const { return columns_; }

  // All parts have the same number of planes. The first is shared, and decides the device.
  void append(const Buffer<T>& part, int32_t columns = 1) {
    const int64_t added = part.size() / columns;
    if (rows_ == 0) {
      storage_ = part;
      columns_ = columns;
      rows_ = capacity_ = added;
      return;
    }
    if (rows_ + added > capacity_) {
      const int64_t capacity = greater(2 * capacity_, rows_ + added);
      storage_ = with_capacity(capacity);
      capacity_ = capacity;
    }
    for (int32_t column = 0; column < columns_; ++column) {
      copy_between(storage_.memory(), storage_.data() + column * capacity_ + rows_, part.memory(),
                   part.data() + column * added, added * sizeof(T));
    }
    rows_ += added;
  }

  Buffer<T> planes() const { return rows_ == capacity_ ? storage_ : with_capacity(rows_); }

 private:
  Buffer<T> with_capacity(int64_t capacity) const {
    Buffer<T> copy(storage_.memory(), capacity * columns_);
    for (int32_t column = 0; column < columns_; ++column) {
      copy.memory().copy(copy.data() + column * capacity, storage_.data() + column * capacity_,
                         rows_ * sizeof(T));
    }
    return copy;
  }

  Buffer<T> storage_;
  int64_t rows_ = 0;
  int64_t capacity_ = 0;
  int32_t columns_ = 0;
};

}  // namespace hornbeam
