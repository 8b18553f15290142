#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include "base/memory.h"
#include "data/views.h"

namespace hornbeam {

// Another library's array of one or two dimensions, on either device.
struct BorrowedArray {
  Memory* memory = &host_memory();
  ArrayView first_column;
  int dimensions = 1;
  int64_t rows = 0;
  int64_t columns = 1;
  int64_t column_stride = 0;  // in bytes
  // May be dropped on any thread, with or without the GIL.
  std::shared_ptr<const void> owner;
};

// Takes a bound BorrowedArray, or an object with the buffer protocol.
BorrowedArray borrow_array(nanobind::handle object);

void bind_borrowed_arrays(nanobind::module_& module);

}  // namespace hornbeam
