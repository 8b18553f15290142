#include <cstddef>
#include <cstdint>

#include "exercise_readers.h"
#include "mutate_value.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity,
                                          unsigned seed) {
  if (seed % 3 == 0) return LLVMFuzzerMutate(data, size, capacity);
  try {
    const std::string changed =
        hornbeam::ValueMutator(seed).mutate({reinterpret_cast<const char*>(data), size});
    return changed.copy(reinterpret_cast<char*>(data), capacity);
  } catch (const hornbeam::InputError&) {
    return LLVMFuzzerMutate(data, size, capacity);
  }
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  hornbeam::exercise_readers({reinterpret_cast<const char*>(data), size});
  return 0;
}
