#include "backend/cpu/growing/fixed_gradients.h"

#include <gtest/gtest.h>

#include <limits>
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

}  // namespace
}  // namespace hornbeam::cpu
