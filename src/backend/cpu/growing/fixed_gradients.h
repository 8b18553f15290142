#pragma once

#include <span>

#include "backend/cpu/simd.h"
#include "base/memory.h"
#include "math/packed_pair.h"

namespace hornbeam::cpu {

// One plane's gradients from some row on. Kernels make them integers as they gather them, which is
// no slower than reading a converted copy.
struct FixedGradients {
  const GradientPair* pairs;
  FixedScale scale;
  bool wide;
};

// A scale can lie beyond the floats, but these two factors of it cannot.
struct PackingFactors {
  explicit PackingFactors(const FixedScale& scale);

  GradientPair first{};
  GradientPair second{};
};

// Turns the bits of narrow GradientPairs into those of PackedPairs. This is FixedScale::to_fixed in
// floats, which is exact because the scale is a power of two.
template <Simd kLevel>
class PairPacker {
 public:
  using Words = typename VectorOf<uint64_t, kLevel>::Type;

  explicit PairPacker(const PackingFactors& factors)
      : first_(spread(factors.first)), second_(spread(factors.second)) {}

  Words operator()(Words pairs) const {
    constexpr float kWindow = 0x1.8p23F;  // as kIntegerWindow
    const Floats floor = spread({-kWindow, 1});
    const Floats scaled = reinterpret_cast<Floats>(pairs) * first_ * second_;
    const auto raised = reinterpret_cast<Halves>(scaled < floor ? floor : scaled);
    const auto bits = reinterpret_cast<UnsignedHalves>(pairs);  // those of -0.0 wrap around
    const Halves positive = reinterpret_cast<Halves>(~bits & ~(bits - 1)) >> 31;
    const Halves chosen = (raised & positive) | (reinterpret_cast<Halves>(scaled) & ~positive);
    return reinterpret_cast<Words>(reinterpret_cast<Floats>(chosen) + kWindow) -
           reinterpret_cast<Words>(spread({kWindow, kWindow}));
  }

 private:
  using Floats = typename VectorOf<float, kLevel>::Type;
  using Halves = typename VectorOf<int32_t, kLevel>::Type;
  using UnsignedHalves = typename VectorOf<uint32_t, kLevel>::Type;

  static Floats spread(GradientPair pair) {
    return reinterpret_cast<Floats>(Words{} + bits_as<uint64_t>(pair));
  }

  Floats first_;
  Floats second_;
};

// Writes the bits of each narrow pair's PackedPair, perhaps in place. Both arrays need room for a
// whole number of 64-byte vectors.
void pack_pairs(Simd simd, const FixedScale& scale, const void* pairs, size_t count,
                uint64_t* packed);

// Adds the packed sums to the cells, or replaces those, and clears them.
void move_packed_sums(Simd simd, std::span<PackedPair> packed, GradientSum* cells, bool replace);

// Counts the terms that a table of packed sums may still take. When they run out, only the sums
// that have grown large move to their cells, and most tables have few of those.
class PackedRoom {
 public:
  // Whether the table has room for this many more. If not, the caller must make_room() in it first.
  bool takes(size_t terms) {
    const bool fits = terms <= left_;
    left_ = (fits ? left_ : kTermsAfterMaking) - terms;
    return fits;
  }

  // As move_packed_sums. Unless the cells are replaced, small sums stay where they are.
  static void make_room(Simd simd, std::span<PackedPair> packed, GradientSum* cells, bool replace);

  static constexpr size_t kTermsAfterMaking = PackedPair::kMostTerms / 4 * 3;

 private:
  size_t left_ = PackedPair::kMostTerms;
};

GradientSum fixed_sum(Simd simd, const FixedGradients& gradients, int64_t count);

// Both halves of a GradientSum, for work on them with one instruction.
using CellVector = int64_t __attribute__((vector_size(16), may_alias));

}  // namespace hornbeam::cpu
