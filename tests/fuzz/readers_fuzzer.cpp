#include <cstddef>
#include <cstdint>

#include "exercise_readers.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  hornbeam::exercise_readers({reinterpret_cast<const char*>(data), size});
  return 0;
}
