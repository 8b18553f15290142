#include "backend/cpu/simd.h"

#include <array>
#include <cstdlib>

#include "base/error.h"

#ifdef HB_X86
#include <cpuid.h>
#endif

namespace hornbeam::cpu {

std::string_view name_of(Simd level) {
  constexpr std::array<std::string_view, 3> kNames{"baseline", "avx2", "avx512"};
  return kNames.at(static_cast<size_t>(level));
}

// The compiler for Windows has no working __builtin_cpu_supports.
Simd best_supported_simd() {
#ifdef HB_X86
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
  if (__get_cpuid(1, &a, &b, &c, &d) == 0 || !has(c, bit_OSXSAVE)) return Simd::kBaseline;
  constexpr unsigned kYmm = 0x06;
  constexpr unsigned kZmm = 0xe0;
  unsigned saved = 0;  // the registers that the system keeps across threads
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  if (__get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 && has(saved, kYmm) &&
      has(b, bit_AVX2 | bit_BMI | bit_BMI2)) {
    const bool avx512 =
        has(saved, kZmm) && has(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
    return avx512 ? Simd::kAvx512 : Simd::kAvx2;
  }
#endif
  return Simd::kBaseline;
}

Simd chosen_simd() {
  const Simd best = best_supported_simd();
  const char* forced = std::getenv("HORNBEAM_SIMD");
  if (forced == nullptr || *forced == '\0') return best;
  for (const Simd level : {Simd::kBaseline, Simd::kAvx2, Simd::kAvx512}) {
    if (name_of(level) != forced) continue;
    if (level > best) {
      throw InputError("HORNBEAM_SIMD is ", forced, ", but this CPU supports only up to ",
                       name_of(best));
    }
    return level;
  }
  throw InputError("HORNBEAM_SIMD must be baseline, avx2 or avx512, not '", forced, "'");
}

}  // namespace hornbeam::cpu
