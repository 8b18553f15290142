#include "backend/cpu/growing/fixed_gradients.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

namespace hornbeam::cpu {

// FixedScale::to_fixed in floats, which is exact because the scale is a power of two.
void pack_pairs(Simd simd, const FixedScale& scale, const void* pairs, size_t count,
                uint64_t* packed) {
  constexpr float kWindow = 0x1.8p23F;  // as kIntegerWindow
  // A scale can lie beyond the floats, but its two halves cannot.
  const auto first_half = [](double per) { return lesser(per, 0x1p100); };
  const auto both = [](double gradient, double hessian) {
    return bits_as<uint64_t>(
        GradientPair{static_cast<float>(gradient), static_cast<float>(hessian)});
  };
  const uint64_t first = both(first_half(scale.per_gradient), first_half(scale.per_hessian));
  const uint64_t second = both(scale.per_gradient / first_half(scale.per_gradient),
                               scale.per_hessian / first_half(scale.per_hessian));
  with_simd(simd, [=](auto level) {
    using Floats = typename VectorOf<float, level>::Type;
    using Halves = typename VectorOf<int32_t, level>::Type;
    using Words = typename VectorOf<uint64_t, level>::Type;
    const auto spread = [](uint64_t bits) { return reinterpret_cast<Floats>(Words{} + bits); };
    const auto* from = static_cast<const uint64_t*>(pairs);
    uint64_t* to = packed;
    const Floats factors[] = {spread(first), spread(second)};
    const Floats floor = spread(both(-kWindow, 1));
    const Words windows = Words{} + both(kWindow, kWindow);
    for (size_t i = 0, end = count; i < end; i += VectorOf<uint64_t, level>::kLanes) {
      Floats values;
      std::memcpy(&values, from + i, sizeof values);
      const Floats scaled = values * factors[0] * factors[1];
      const auto raised = reinterpret_cast<Halves>(scaled < floor ? floor : scaled);
      const auto bits = reinterpret_cast<Halves>(values);
      const Halves positive = (~bits & ~(bits - 1)) >> 31;
      const Halves chosen = (raised & positive) | (reinterpret_cast<Halves>(scaled) & ~positive);
      const Words words =
          reinterpret_cast<Words>(reinterpret_cast<Floats>(chosen) + kWindow) - windows;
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
