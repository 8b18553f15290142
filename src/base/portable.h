#pragma once

#include <cstdint>

// Marks code that runs on both the CPU and the GPU.
#ifdef __CUDACC__
#define HB_PORTABLE __host__ __device__ __forceinline__
#else
#define HB_PORTABLE inline
#endif

namespace hornbeam {

using std::int32_t;
using std::int64_t;
using std::uint16_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

template <class To, class From>
HB_PORTABLE To bits_as(From value) {
  static_assert(sizeof(To) == sizeof(From));
  return __builtin_bit_cast(To, value);
}

template <class T>
HB_PORTABLE constexpr T ceil_div(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

// These take values, unlike std::min, so that loops using them vectorise.
template <class T>
HB_PORTABLE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
HB_PORTABLE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

template <class T>
HB_PORTABLE constexpr T clamped(T value, T low, T high) {
  return lesser(greater(value, low), high);
}

}  // namespace hornbeam
