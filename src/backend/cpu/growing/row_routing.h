#pragma once

#include <array>
#include <bit>
#include <cstring>

#include "backend/cpu/growing/sparse_index.h"
#include "backend/cpu/simd.h"
#include "compute/growth.h"

#ifdef HB_X86
#include <tmmintrin.h>
#elif defined(HB_NEON)
#include <arm_neon.h>
#endif

// A routing maps a stripe's row to its side, 0 for left and 1 for right, and can fetch ahead what
// that will read.
namespace hornbeam::cpu {

using ByteSides = std::array<uint8_t, kByteCodes>;

// side_of(code) gives the side.
template <class Code, bool kFarApart, class SideOf>
struct DenseRouting {
  const uint8_t* codes;
  size_t step;
  SideOf side_of;

  const uint8_t* address(size_t row) const {
    return codes + row * (kFarApart ? step : sizeof(Code));
  }
  size_t operator()(size_t row) const {
    return side_of(*reinterpret_cast<const Code*>(address(row)));
  }
  void fetch(size_t row) const {
    if (kFarApart) __builtin_prefetch(address(row));
  }
};

struct SideInTable {
  const uint8_t* sides;

  size_t operator()(size_t code) const { return sides[code]; }
};

struct SparseRouting {
  Router router;
  PageView page;
  int64_t stripe_begin;

  size_t operator()(size_t row) const {
    return router.goes_right(page.code(stripe_begin + static_cast<int64_t>(row), router.column));
  }
  void fetch(size_t /*row*/) const {}
};

struct AllLeft {
  size_t operator()(size_t /*row*/) const { return 0; }
  void fetch(size_t /*row*/) const {}
};

constexpr size_t kRoutingBlock = 8;

#ifdef HB_X86
constexpr Simd kFirstToShuffle = Simd::kAvx2;

HB_AVX2 inline void shuffle_bytes(const void* from, const void* order, void* to) {
  _mm_storeu_si128(static_cast<__m128i*>(to),
                   _mm_shuffle_epi8(_mm_loadu_si128(static_cast<const __m128i*>(from)),
                                    _mm_loadu_si128(static_cast<const __m128i*>(order))));
}
#elif defined(HB_NEON)
constexpr Simd kFirstToShuffle = Simd::kBaseline;

inline void shuffle_bytes(const void* from, const void* order, void* to) {
  vst1q_u8(static_cast<uint8_t*>(to), vqtbl1q_u8(vld1q_u8(static_cast<const uint8_t*>(from)),
                                                 vld1q_u8(static_cast<const uint8_t*>(order))));
}
#endif

// Calls use_block(position) for each whole block of the rows, and use_one(position) for the rest.
template <class Routing, class UseBlock, class UseOne>
void in_routing_blocks(const StripeRow* rows, size_t count, const Routing& routing,
                       UseBlock use_block, UseOne use_one) {
  constexpr size_t kAhead = 4 * kRoutingBlock;
  for (size_t i = 0; i < lesser(kAhead, count); ++i) routing.fetch(rows[i]);
  size_t i = 0;
  for (; i + kRoutingBlock <= count; i += kRoutingBlock) {
    if (i + kAhead + kRoutingBlock <= count) {
#pragma GCC unroll 8
      for (size_t step = 0; step < kRoutingBlock; ++step) routing.fetch(rows[i + kAhead + step]);
    }
    use_block(i);
  }
  for (; i < count; ++i) use_one(i);
}

// For each choice among a block's rows, the byte shuffle that moves the chosen ones to the front.
inline constexpr auto kChosenFirst = [] {
  std::array<std::array<uint8_t, 2 * kRoutingBlock>, 1 << kRoutingBlock> shuffles{};
  for (size_t choice = 0; choice < shuffles.size(); ++choice) {
    size_t next = 0;
    for (size_t byte = 0; byte < 2 * kRoutingBlock; ++byte) {
      if ((choice >> (byte / 2) & 1) != 0) shuffles[choice][next++] = static_cast<uint8_t>(byte);
    }
  }
  return shuffles;
}();

// Puts the rows that go left first, keeping the order on both sides, and returns their number.
// `spare` has room for the rows and one more block.
template <Simd kLevel, class Routing>
size_t divide_rows(StripeRow* rows, size_t count, StripeRow* spare, Routing routing) {
  size_t right = 0;
  const auto divide_one = [&](size_t i) {
    const StripeRow row = rows[i];
    const size_t side = routing(row);
    rows[i - right] = row;
    spare[right] = row;
    right += side;
  };
  const auto divide_block = [&](size_t i) {
#if defined(HB_X86) || defined(HB_NEON)
    if constexpr (kLevel >= kFirstToShuffle) {
      size_t go_right = 0;
#pragma GCC unroll 8
      for (size_t step = 1; step <= kRoutingBlock; ++step)
        go_right += go_right + routing(rows[i + kRoutingBlock - step]);
      StripeRow block[kRoutingBlock];
      std::memcpy(block, rows + i, sizeof block);
      shuffle_bytes(block, kChosenFirst[go_right ^ 0xff].data(), rows + (i - right));
      shuffle_bytes(block, kChosenFirst[go_right].data(), spare + right);
      right += std::popcount(go_right);
      return;
    }
#endif
    for (size_t step = 0; step < kRoutingBlock; ++step) divide_one(i + step);
  };
  in_routing_blocks(rows, count, routing, divide_block, divide_one);
  std::copy_n(spare, right, rows + (count - right));
  return count - right;
}

}  // namespace hornbeam::cpu
