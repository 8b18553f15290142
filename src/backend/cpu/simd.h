#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#if defined(__x86_64__)
#define HB_X86 1
#define HB_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define HB_AVX512 __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,avx2,bmi,bmi2,popcnt")))
#elif defined(__ARM_NEON) && defined(__aarch64__)
#define HB_NEON 1
#endif

// A kernel is written once, as a generic lambda, and with_simd() compiles it for each instruction
// set by inlining it whole into a function with that target. Compiling files with different flags
// instead would let the linker pick an AVX-512 copy of any shared inline function for all callers.
namespace hornbeam::cpu {

// The baseline has vectors of 16 bytes: SSE2 on x86, and NEON on Arm, where it is the only level.
enum class Simd : std::uint8_t { kBaseline, kAvx2, kAvx512 };

// The best level of this CPU, or the one that HORNBEAM_SIMD names. Throws an InputError if that is
// unknown or beyond the CPU.
Simd chosen_simd();
Simd best_supported_simd();
std::string_view name_of(Simd level);

template <Simd kLevel>
using SimdTag = std::integral_constant<Simd, kLevel>;

// GCC's vector type that fills one register of the level.
template <class T, Simd kLevel>
struct VectorOf {
  static constexpr int kLanes = (16 << static_cast<int>(kLevel)) / sizeof(T);
  using Type __attribute__((vector_size(kLanes * sizeof(T)))) = T;
};

namespace detail {

template <class Kernel>
__attribute__((flatten, noinline)) auto run_baseline(const Kernel& kernel) {
  return kernel(SimdTag<Simd::kBaseline>());
}

#ifdef HB_X86
template <class Kernel>
HB_AVX2 __attribute__((flatten, noinline)) auto run_avx2(const Kernel& kernel) {
  return kernel(SimdTag<Simd::kAvx2>());
}

template <class Kernel>
HB_AVX512 __attribute__((flatten, noinline)) auto run_avx512(const Kernel& kernel) {
  return kernel(SimdTag<Simd::kAvx512>());
}
#endif

}  // namespace detail

// Calls kernel(SimdTag<level>()).
template <class Kernel>
auto with_simd([[maybe_unused]] Simd level, const Kernel& kernel) {
#ifdef HB_X86
  if (level == Simd::kAvx512) return detail::run_avx512(kernel);
  if (level == Simd::kAvx2) return detail::run_avx2(kernel);
#endif
  return detail::run_baseline(kernel);
}

}  // namespace hornbeam::cpu
