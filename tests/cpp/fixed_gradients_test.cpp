#include "backend/cpu/growing/fixed_gradients.h"

#include <gtest/gtest.h>

#include <limits>
#include <random>
#include <vector>

namespace hornbeam::cpu {
namespace {

TEST(PackedGradients, EqualThePlainOnesAroundZero) {
  constexpr float kTiny = std::numeric_limits<float>::denorm_min();
  const std::vector<float> values{-0.0F, 0.0F, -kTiny, kTiny, -0x1p-11F, 0x1p-11F, -1.0F, 1.0F};
  std::vector<GradientPair> pairs;
  for (const float gradient : values) {
    for (const float hessian : values) pairs.push_back({gradient, hessian});
  }
  const FixedScale scale{0x1p-10, 0x1p-10, 0x1p10, 0x1p10};
  for (const Simd simd : {Simd::kBaseline, Simd::kAvx2, Simd::kAvx512}) {
    if (simd > best_supported_simd()) continue;
    std::vector<uint64_t> packed(pairs.size());
    pack_pairs(simd, scale, pairs.data(), pairs.size(), packed.data());
    for (size_t i = 0; i < pairs.size(); ++i) {
      EXPECT_EQ(static_cast<int64_t>(packed[i]), PackedPair::of(scale.to_fixed(pairs[i])).bits)
          << name_of(simd) << " " << pairs[i].gradient << " " << pairs[i].hessian;
    }
  }
}

TEST(PackedGradients, NeverOverflowWhileRoomIsMade) {
  constexpr int64_t kLargest = int64_t{1} << kNarrowBits;
  for (const Simd simd : {Simd::kBaseline, Simd::kAvx2, Simd::kAvx512}) {
    if (simd > best_supported_simd()) continue;
    std::mt19937 random(5);
    std::vector<PackedPair> packed(200);
    std::vector<GradientSum> cells(packed.size());
    std::vector<GradientSum> expected(packed.size());
    PackedRoom room;
    for (int tile = 0; tile < 3000; ++tile) {
      // Each cell always moves the same way, as fast as a cell can.
      const size_t cell = random() % 10 * 21;
      const GradientSum term{cell % 2 == 0 ? kLargest : -kLargest,
                             (cell % 3 == 0 ? -1 : 1) * (kLargest >> cell % 4)};
      const size_t terms = random() % PackedRoom::kTermsAfterMaking + 1;
      if (!room.takes(terms)) PackedRoom::make_room(simd, packed, cells.data(), false);
      for (size_t i = 0; i < terms; ++i) {
        packed[cell].bits += PackedPair::of(term).bits;
        expected[cell] += term;
      }
    }
    move_packed_sums(simd, packed, cells.data(), false);
    for (size_t cell = 0; cell < cells.size(); ++cell) {
      EXPECT_TRUE((cells[cell] - expected[cell]).is_zero()) << name_of(simd) << " " << cell;
    }
  }
}

}  // namespace
}  // namespace hornbeam::cpu
