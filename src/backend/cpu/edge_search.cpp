#include "backend/cpu/edge_search.h"

#include <algorithm>
#include <bit>

#include "math/float_bits.h"

#ifdef HB_X86
#include <immintrin.h>
#elif defined(HB_NEON)
#include "backend/cpu/neon_table.h"
#endif

namespace hornbeam::cpu {
namespace {

constexpr int kTile = EdgeSearch::kTile;

// A value ends at a leaf, numbered from 2^levels on, and this many less is its code.
int32_t leaves_before_codes(int levels) { return (1 << levels) - 1; }

// Takes each search down from first_node(its position), which is on level `first_level`.
template <class FirstNode>
void search_from(int first_level, FirstNode first_node, const float* tree, int levels,
                 const float* values, int32_t* codes) {
  constexpr int kTogether = 8;  // independent searches hide each other's latency
  for (int first = 0; first < kTile; first += kTogether) {
    size_t node[kTogether];
    for (int i = 0; i < kTogether; ++i) node[i] = first_node(first + i);
    for (int level = first_level; level < levels; ++level) {
      for (int i = 0; i < kTogether; ++i) {
        node[i] = 2 * node[i] + (values[first + i] >= tree[node[i]] ? 1 : 0);
      }
    }
    for (int i = 0; i < kTogether; ++i) {
      const int32_t code = static_cast<int32_t>(node[i]) - leaves_before_codes(levels);
      codes[first + i] = code * static_cast<int32_t>(!is_missing(values[first + i]));
    }
  }
}

#ifdef HB_NEON
constexpr int kByteLevels = 8;  // whose nodes a byte can count

// Takes all searches down from level kLevel. `places` count from the first node of their level.
template <int kLevel>
void descend(const float* tree, int levels, const float* values, uint8_t* places) {
  const NeonTable<1 << kLevel> table(tree + (1 << kLevel));
  for (int first = 0; first < kTile; first += 16) {
    const uint8x16_t own = vld1q_u8(places + first);
    const float32x4x4_t edges = table.at(own);
    const auto reaches = [&](int quad) {
      return vreinterpretq_u8_u32(vcgeq_f32(vld1q_f32(values + first + 4 * quad), edges.val[quad]));
    };
    const uint8x16_t above =
        vuzp1q_u8(vuzp1q_u8(reaches(0), reaches(1)), vuzp1q_u8(reaches(2), reaches(3)));
    vst1q_u8(places + first, vsubq_u8(vaddq_u8(own, own), above));
  }
  if constexpr (kLevel + 1 < kByteLevels) {
    if (kLevel + 1 < levels) descend<kLevel + 1>(tree, levels, values, places);
  }
}

__attribute__((flatten)) void search_baseline(const float* tree, int levels, const float* values,
                                              int32_t* codes) {
  uint8_t places[kTile] = {};
  descend<0>(tree, levels, values, places);
  if (levels > kByteLevels) {
    const auto reached = [&](int i) { return (1 << kByteLevels) + places[i]; };
    return search_from(kByteLevels, reached, tree, levels, values, codes);
  }
  for (int i = 0; i < kTile; ++i) {
    codes[i] = (places[i] + 1) * static_cast<int32_t>(!is_missing(values[i]));
  }
}
#else
void search_baseline(const float* tree, int levels, const float* values, int32_t* codes) {
  search_from(0, [](int) { return 1; }, tree, levels, values, codes);
}
#endif

#ifdef HB_X86
// Each lane's entry of the 2^kBits at `table`, chosen by the low bits of `node`.
template <int kBits>
HB_AVX2 inline __m256 look_up(const float* table, __m256i node) {
  if constexpr (kBits <= 3) {
    return _mm256_permutevar8x32_ps(_mm256_loadu_ps(table), node);
  } else {
    return _mm256_blendv_ps(look_up<kBits - 1>(table, node),
                            look_up<kBits - 1>(table + (1 << (kBits - 1)), node),
                            _mm256_castsi256_ps(_mm256_slli_epi32(node, 32 - kBits)));
  }
}

// Takes all searches down from level kLevel. The levels too large for registers are gathered.
template <int kLevel, int kVectors>
HB_AVX2 __attribute__((always_inline)) inline void descend(const float* tree, int levels,
                                                           const float* values,
                                                           __m256i (&nodes)[kVectors]) {
  constexpr bool kGathers = kLevel == 7;
  for (int level = kLevel; level < (kGathers ? levels : kLevel + 1); ++level) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < kVectors; ++i) {
      __m256 edge;
      if constexpr (kGathers) {
        edge = _mm256_i32gather_ps(tree, nodes[i], sizeof(float));
      } else if constexpr (kLevel == 0) {
        edge = _mm256_set1_ps(tree[1]);
      } else {
        edge = look_up<kLevel>(kLevel < 3 ? tree : tree + (1 << kLevel), nodes[i]);
      }
      const __m256 above = _mm256_cmp_ps(_mm256_loadu_ps(values + 8 * i), edge, _CMP_GE_OQ);
      nodes[i] = _mm256_sub_epi32(_mm256_add_epi32(nodes[i], nodes[i]), _mm256_castps_si256(above));
    }
  }
  if constexpr (!kGathers) {
    if (kLevel + 1 < levels) descend<kLevel + 1>(tree, levels, values, nodes);
  }
}

HB_AVX2 void search_avx2(const float* tree, int levels, const float* values, int32_t* codes) {
  constexpr int kVectors = 8;
  const __m256i before = _mm256_set1_epi32(leaves_before_codes(levels));
  for (int first = 0; first < kTile; first += 8 * kVectors) {
    __m256i nodes[kVectors];
    for (__m256i& node : nodes) node = _mm256_set1_epi32(1);
    descend<0>(tree, levels, values + first, nodes);
    for (int64_t i = 0; i < kVectors; ++i) {
      const __m256 value = _mm256_loadu_ps(values + first + 8 * i);
      const __m256i present = _mm256_castps_si256(_mm256_cmp_ps(value, value, _CMP_ORD_Q));
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(codes + first + 8 * i),
                          _mm256_and_si256(present, _mm256_sub_epi32(nodes[i], before)));
    }
  }
}

template <int kBits>
HB_AVX512 inline __m512 look_up(const float* table, __m512i node) {
  if constexpr (kBits <= 5) {
    return _mm512_permutex2var_ps(_mm512_loadu_ps(table), node, _mm512_loadu_ps(table + 16));
  } else {
    constexpr int kHalf = 1 << (kBits - 1);
    return _mm512_mask_blend_ps(_mm512_test_epi32_mask(node, _mm512_set1_epi32(kHalf)),
                                look_up<kBits - 1>(table, node),
                                look_up<kBits - 1>(table + kHalf, node));
  }
}

template <int kLevel, int kVectors>
HB_AVX512 __attribute__((always_inline)) inline void descend(const float* tree, int levels,
                                                             const float* values,
                                                             __m512i (&nodes)[kVectors]) {
  constexpr bool kGathers = kLevel == 8;
  for (int level = kLevel; level < (kGathers ? levels : kLevel + 1); ++level) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < kVectors; ++i) {
      __m512 edge;
      if constexpr (kGathers) {
        edge = _mm512_mask_i32gather_ps(_mm512_setzero_ps(), 0xffff, nodes[i], tree, sizeof(float));
      } else if constexpr (kLevel == 0) {
        edge = _mm512_set1_ps(tree[1]);
      } else {
        edge = look_up<kLevel>(kLevel < 5 ? tree : tree + (1 << kLevel), nodes[i]);
      }
      const __mmask16 above =
          _mm512_cmp_ps_mask(_mm512_loadu_ps(values + 16 * i), edge, _CMP_GE_OQ);
      const __m512i left = _mm512_add_epi32(nodes[i], nodes[i]);
      nodes[i] = _mm512_mask_add_epi32(left, above, left, _mm512_set1_epi32(1));
    }
  }
  if constexpr (!kGathers) {
    if (kLevel + 1 < levels) descend<kLevel + 1>(tree, levels, values, nodes);
  }
}

HB_AVX512 void search_avx512(const float* tree, int levels, const float* values, int32_t* codes) {
  __m512i nodes[kTile / 16];
  for (__m512i& node : nodes) node = _mm512_set1_epi32(1);
  descend<0>(tree, levels, values, nodes);
  const __m512i before = _mm512_set1_epi32(leaves_before_codes(levels));
  for (int64_t i = 0; i < kTile / 16; ++i) {
    const __m512 value = _mm512_loadu_ps(values + 16 * i);
    const __mmask16 present = _mm512_cmp_ps_mask(value, value, _CMP_ORD_Q);
    _mm512_storeu_si512(codes + 16 * i, _mm512_maskz_sub_epi32(present, nodes[i], before));
  }
}
#endif

}  // namespace

EdgeSearch::EdgeSearch(std::span<const float> edges)
    : levels_(greater(1, static_cast<int>(std::bit_width(edges.size() - 1)))),
      tree_(greater(32, 1 << levels_), missing_value()) {
  // The first edge divides nothing: smaller values fall into its bin too.
  for (size_t rank = 1; rank < edges.size(); ++rank) {
    const size_t node = ((size_t{1} << levels_) + rank) >> (std::countr_zero(rank) + 1);
    tree_[node] = edges[rank];
  }
}

void EdgeSearch::find_codes([[maybe_unused]] Simd simd, const float* values, int32_t* codes) const {
  auto* search = search_baseline;
#ifdef HB_X86
  if (simd == Simd::kAvx2) search = search_avx2;
  if (simd == Simd::kAvx512) search = search_avx512;
#endif
  search(tree_.data(), levels_, values, codes);
}

}  // namespace hornbeam::cpu
