#include <cstddef>
#include <cstdint>

#include "exercise_readers.h"
#include "mutate_number.h"
#include "mutate_value.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity,
                                          unsigned seed) {
  if (seed % 3 == 0) return LLVMFuzzerMutate(data, size, capacity);
  const std::string text(reinterpret_cast<const char*>(data), size);
  const bool is_foreign = text.starts_with("tree") || text.starts_with("{\"features_info");
  try {
    const std::string changed = is_foreign ? hornbeam::mutate_number(text, seed)
                                           : hornbeam::ValueMutator(seed).mutate(text);
    return changed.copy(reinterpret_cast<char*>(data), capacity);
  } catch (const hornbeam::InputError&) {
    return LLVMFuzzerMutate(data, size, capacity);
  }
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  hornbeam::exercise_readers(
      hornbeam::with_right_checksum({reinterpret_cast<const char*>(data), size}));
  return 0;
}
