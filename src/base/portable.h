#pragma once

#include <cstdint>
#include <type_traits>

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

// The arguments of those three must have one type. On macOS, int64_t and ptrdiff_t are two types
// that differ only in name, as are uint64_t and size_t, and those count as one.
template <class A, class B>
concept Twins = !std::is_same_v<A, B> && std::is_integral_v<A> && std::is_integral_v<B> &&
                sizeof(A) == 8 && sizeof(B) == 8 && std::is_signed_v<A> == std::is_signed_v<B>;

template <class T, Twins<T> Twin>
HB_PORTABLE constexpr T ceil_div(T value, Twin divisor) {
  return ceil_div(value, static_cast<T>(divisor));
}

template <class T, Twins<T> Twin>
HB_PORTABLE constexpr T lesser(T a, Twin b) {
  return lesser(a, static_cast<T>(b));
}

template <class T, Twins<T> Twin>
HB_PORTABLE constexpr T greater(T a, Twin b) {
  return greater(a, static_cast<T>(b));
}

template <class T>
HB_PORTABLE constexpr T clamped(T value, T low, T high) {
  return lesser(greater(value, low), high);
}

}  // namespace hornbeam
