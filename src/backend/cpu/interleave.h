#pragma once

namespace hornbeam::cpu {

// Transposes vectors of 16 lanes: afterwards they hold, in order, lane 0 of each, then lane 1 of
// each, and so on. Every round rotates the bits of an element's position by one.
template <class Vector, int kCount>
__attribute__((always_inline)) inline void interleave(Vector (&vectors)[kCount]) {
#pragma GCC unroll 4
  for (int round = 1; round < kCount; round *= 2) {
    Vector mixed[kCount];
#pragma GCC unroll 8
    for (int i = 0; i < kCount / 2; ++i) {
      const Vector a = vectors[i];
      const Vector b = vectors[i + kCount / 2];
      mixed[2 * i] =
          __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
      mixed[2 * i + 1] = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29,
                                                 14, 30, 15, 31);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i) vectors[i] = mixed[i];
  }
}

}  // namespace hornbeam::cpu
