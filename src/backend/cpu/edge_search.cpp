#include "backend/cpu/edge_search.h"

#include <algorithm>
#include <bit>

#include "math/float_bits.h"

#ifdef HB_X86
#include <immintrin.h>
#endif

namespace hornbeam::cpu {
namespace {

constexpr int kTile = EdgeSearch::kTile;

// Every function here leaves in `nodes` the leaf, from 2^levels on, that each value reaches.
void descend_plain(const float* tree, int levels, const float* values, int32_t* nodes) {
  constexpr int kTogether = 8;  // independent searches hide each other's latency
  for (int first = 0; first < kTile; first += kTogether) {
    size_t node[kTogether];
    std::fill_n(node, kTogether, 1);
    for (int level = 0; level < levels; ++level) {
      for (int i = 0; i < kTogether; ++i) {
        node[i] = 2 * node[i] + (values[first + i] >= tree[node[i]] ? 1 : 0);
      }
    }
    for (int i = 0; i < kTogether; ++i) nodes[first + i] = static_cast<int32_t>(node[i]);
  }
}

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

template <int kLevel = 0>
HB_AVX2 void descend_avx2(const float* tree, int levels, const float* values, int32_t* nodes) {
  for (int first = 0; first < kTile; first += 8) {
    auto* place = reinterpret_cast<__m256i*>(nodes + first);
    const __m256i node = kLevel == 0 ? _mm256_set1_epi32(1) : _mm256_loadu_si256(place);
    __m256 edge;
    if constexpr (kLevel <= 6) {
      edge = look_up<kLevel>(kLevel < 3 ? tree : tree + (1 << kLevel), node);
    } else {
      edge = _mm256_i32gather_ps(tree, node, sizeof(float));
    }
    const __m256 above = _mm256_cmp_ps(_mm256_loadu_ps(values + first), edge, _CMP_GE_OQ);
    _mm256_storeu_si256(place,
                        _mm256_sub_epi32(_mm256_add_epi32(node, node), _mm256_castps_si256(above)));
  }
  if constexpr (kLevel < 7) {
    if (kLevel + 1 < levels) descend_avx2<kLevel + 1>(tree, levels, values, nodes);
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

template <int kLevel = 0>
HB_AVX512 void descend_avx512(const float* tree, int levels, const float* values, int32_t* nodes) {
  const __m512i one = _mm512_set1_epi32(1);
  for (int first = 0; first < kTile; first += 16) {
    const __m512i node = kLevel == 0 ? one : _mm512_loadu_si512(nodes + first);
    const __m512 edge = look_up<kLevel>(kLevel < 5 ? tree : tree + (1 << kLevel), node);
    const __mmask16 above = _mm512_cmp_ps_mask(_mm512_loadu_ps(values + first), edge, _CMP_GE_OQ);
    const __m512i left = _mm512_add_epi32(node, node);
    _mm512_storeu_si512(nodes + first, _mm512_mask_add_epi32(left, above, left, one));
  }
  if constexpr (kLevel < 7) {
    if (kLevel + 1 < levels) descend_avx512<kLevel + 1>(tree, levels, values, nodes);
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

void EdgeSearch::find_codes(Simd simd, const float* values, int32_t* codes) const {
  auto* descend = descend_plain;
#ifdef HB_X86
  if (simd == Simd::kAvx2) descend = descend_avx2;
  if (simd == Simd::kAvx512) descend = descend_avx512;
#endif
  descend(tree_.data(), levels_, values, codes);
  with_simd(simd, [values, codes, before_first = (1 << levels_) - 1](auto) {
    for (int i = 0; i < kTile; ++i) codes[i] = is_missing(values[i]) ? 0 : codes[i] - before_first;
  });
}

}  // namespace hornbeam::cpu
