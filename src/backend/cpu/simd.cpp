#include "backend/cpu/simd.h"

#include <array>
#include <cstdlib>

#include "base/error.h"

namespace hornbeam::cpu {

std::string_view name_of(Simd level) {
  constexpr std::array<std::string_view, 3> kNames{"baseline", "avx2", "avx512"};
  return kNames.at(static_cast<size_t>(level));
}

Simd best_supported_simd() {
#ifdef HB_X86
  __builtin_cpu_init();  // no constructor does this on Windows
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) {
    const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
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
