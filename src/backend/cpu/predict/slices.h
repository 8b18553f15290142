#pragma once

#include "backend/cpu/simd.h"
#include "base/portable.h"

#ifdef HB_X86
#include <immintrin.h>
#endif

// Vectors of 32-bit lanes. A tile has 32 vectors of rows, and bit b of a slice's lane l belongs to
// row b * lanes + l. So slices are made from vectors of rows without moving anything across lanes.
namespace hornbeam::cpu::scoring {

constexpr int32_t kVectorsPerTile = 32;

constexpr int32_t lanes_of(Simd level) { return 4 << static_cast<int>(level); }
constexpr int32_t tile_rows(Simd level) { return kVectorsPerTile * lanes_of(level); }

template <Simd kLevel>
struct Vectors {
  static constexpr int32_t kLanes = lanes_of(kLevel);
  // NOLINTBEGIN(modernize-use-using): GCC drops a dependent attribute from an alias
  typedef uint32_t Words __attribute__((vector_size(4 * kLanes)));
  typedef float Floats __attribute__((vector_size(4 * kLanes)));
  // NOLINTEND(modernize-use-using)
};

// Doubles each lane, and adds one where the value reaches the threshold.
template <class Words, class Floats>
void shift_in(Words& bits, const Floats& values, float threshold) {
  bits = bits + bits - reinterpret_cast<Words>(values >= threshold);
}

// Transposes each square of kSide bits in kSide vectors: bit b of a square in vector v changes
// places with bit v of that square in vector b.
template <int kSide, int kStep = kSide / 2, class Words>
void transpose_bits(Words* vectors) {
  constexpr uint32_t kLowerHalves = UINT32_MAX / ((1U << kStep) + 1);
#pragma GCC unroll 16
  for (int pair = 0; pair < kSide / 2; ++pair) {
    Words& low = vectors[pair / kStep * 2 * kStep + pair % kStep];
    Words& high = (&low)[kStep];
    const Words differences = ((low >> kStep) ^ high) & kLowerHalves;
    high ^= differences;
    low ^= differences << kStep;
  }
  if constexpr (kStep > 1) transpose_bits<kSide, kStep / 2>(vectors);
}

#ifdef HB_X86
using WideWords = Vectors<Simd::kAvx512>::Words;
using WideFloats = Vectors<Simd::kAvx512>::Floats;

HB_AVX512 inline void shift_in_mask(WideWords& bits, __mmask16 ones) {
  const auto doubled = reinterpret_cast<__m512i>(bits + bits);
  bits = reinterpret_cast<WideWords>(
      _mm512_mask_add_epi32(doubled, ones, doubled, _mm512_set1_epi32(1)));
}

HB_AVX512 inline void shift_in(WideWords& bits, const WideFloats& values, float threshold) {
  shift_in_mask(bits, _mm512_cmp_ps_mask(values, _mm512_set1_ps(threshold), _CMP_GE_OQ));
}

HB_AVX512 inline void shift_in(WideWords& bits, const WideWords& keys, const WideWords& bounds) {
  shift_in_mask(bits, _mm512_cmpge_epu32_mask(reinterpret_cast<__m512i>(keys),
                                              reinterpret_cast<__m512i>(bounds)));
}

// The 32-bit entries of a table at the lowest kBits bits of each index. Permuting is several times
// quicker than a gather.
template <int kBits>
HB_AVX512 inline void look_up(const void* table, const WideWords& indices, WideWords& found) {
  const auto* entries = static_cast<const uint32_t*>(table);
  const auto index = reinterpret_cast<__m512i>(indices);
  if constexpr (kBits == 5) {
    found = reinterpret_cast<WideWords>(_mm512_permutex2var_epi32(
        _mm512_loadu_si512(entries), index, _mm512_loadu_si512(entries + 16)));
  } else {
    constexpr int kHalf = 1 << (kBits - 1);
    WideWords low;
    WideWords high;
    look_up<kBits - 1>(entries, indices, low);
    look_up<kBits - 1>(entries + kHalf, indices, high);
    found = reinterpret_cast<WideWords>(
        _mm512_mask_blend_epi32(_mm512_test_epi32_mask(index, _mm512_set1_epi32(kHalf)),
                                reinterpret_cast<__m512i>(low), reinterpret_cast<__m512i>(high)));
  }
}
#endif

// Calls use(a constant for look_up) for a table of 2^bits entries, at most 256.
template <class Use>
void with_table_bits(int32_t bits, const Use& use) {
  if (bits <= 5) return use(std::integral_constant<int, 5>());
  if (bits == 6) return use(std::integral_constant<int, 6>());
  if (bits == 7) return use(std::integral_constant<int, 7>());
  use(std::integral_constant<int, 8>());
}

}  // namespace hornbeam::cpu::scoring
