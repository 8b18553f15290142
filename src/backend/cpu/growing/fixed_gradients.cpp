#include "backend/cpu/growing/fixed_gradients.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

namespace hornbeam::cpu {

PackingFactors::PackingFactors(const FixedScale& scale) {
  const double gradient = lesser(scale.per_gradient, 0x1p100);
  const double hessian = lesser(scale.per_hessian, 0x1p100);
  first = {static_cast<float>(gradient), static_cast<float>(hessian)};
  second = {static_cast<float>(scale.per_gradient / gradient),
            static_cast<float>(scale.per_hessian / hessian)};
}

void pack_pairs(Simd simd, const FixedScale& scale, const void* pairs, size_t count,
                uint64_t* packed) {
  with_simd(simd, [=, factors = PackingFactors(scale)](auto level) {
    const PairPacker<level> pack(factors);
    const auto* from = static_cast<const uint64_t*>(pairs);
    uint64_t* to = packed;
    for (size_t i = 0, end = count; i < end; i += VectorOf<uint64_t, level>::kLanes) {
      typename PairPacker<level>::Words words;
      std::memcpy(&words, from + i, sizeof words);
      words = pack(words);
      std::memcpy(to + i, &words, sizeof words);
    }
  });
}

void move_packed_sums(Simd simd, std::span<PackedPair> packed, GradientSum* cells, bool replace) {
  with_simd(simd, [=](auto) {
    PackedPair* __restrict from = packed.data();
    GradientSum* __restrict to = cells;
    const size_t count = packed.size();
    if (replace) {
      for (size_t i = 0; i < count; ++i) to[i] = from[i].unpacked();
    } else {
      for (size_t i = 0; i < count; ++i) to[i] += from[i].unpacked();
    }
    std::fill_n(from, count, PackedPair{});
  });
}

void PackedRoom::make_room(Simd simd, std::span<PackedPair> packed, GradientSum* cells,
                           bool replace) {
  if (replace) return move_packed_sums(simd, packed, cells, true);
  constexpr size_t kRun = 64;
  const size_t whole = packed.size() / kRun * kRun;
  with_simd(simd, [=](auto) {
    for (size_t first = 0; first < whole; first += kRun) {
      uint64_t large = 0;
      for (size_t i = first; i < first + kRun; ++i) large |= packed[i].bits_beyond_a_quarter();
      if (large != 0) move_packed_sums(simd, packed.subspan(first, kRun), cells + first, false);
    }
  });
  move_packed_sums(simd, packed.subspan(whole), cells + whole, false);
}

GradientSum fixed_sum(Simd simd, const FixedGradients& gradients, int64_t count) {
  GradientSum sum{};
  if (gradients.wide) {
    for (int64_t i = 0; i < count; ++i) sum += gradients.scale.to_fixed(gradients.pairs[i]);
    return sum;
  }
  constexpr int64_t kBlock = 1024;
  std::array<uint64_t, kBlock> packed;  // NOLINT(*-member-init): written before it is read
  for (int64_t first = 0; first < count; first += kBlock) {
    const int64_t size = lesser(kBlock, count - first);
    pack_pairs(simd, gradients.scale, gradients.pairs + first, size, packed.data());
    const uint64_t bits = with_simd(simd, [&packed, size](auto) {
      return std::accumulate(packed.begin(), packed.begin() + size, uint64_t{0});
    });
    sum += PackedPair{static_cast<int64_t>(bits)}.unpacked();
  }
  return sum;
}

}  // namespace hornbeam::cpu
