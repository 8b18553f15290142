#pragma once

#include "base/memory.h"
#include "compute/arrays.h"

namespace hornbeam {

// The kernels of one device. A back end serves one thread at a time and is cheap to create.
class Backend {
 public:
  virtual ~Backend() = default;
  virtual Memory& memory() const = 0;
  virtual Arrays& arrays() = 0;
};

}  // namespace hornbeam
