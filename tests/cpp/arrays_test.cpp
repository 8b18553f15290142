#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "backend/cpu/sort.h"
#include "backends.h"
#include "compute/array_kernel.h"
#include "math/exact_sum.h"

namespace hornbeam {
namespace {

class ArraysTest : public OnEveryBackend {
 protected:
  static constexpr int64_t kCount = 100'003;
  std::mt19937_64 random{1};
};
HB_ON_EVERY_BACKEND(ArraysTest);

TEST_P(ArraysTest, KernelReachesEveryIndex) {
  const auto values = Buffer<float>::zeros(backend().memory(), kCount + 1);
  backend().arrays().run(FillFloats{values.data(), 2}, kCount);
  std::vector<float> expected(kCount, 2);
  expected.push_back(0);
  EXPECT_EQ(values.to_host(), expected);
}

TEST_P(ArraysTest, FindsTheFirstValueOutsideARange) {
  std::vector<float> values(kCount, 1);
  const auto find = [&](ValueRange range) {
    return backend().arrays().find_outside(upload(values).data(), kCount, range);
  };
  EXPECT_EQ(find({0, 1, true}), -1);
  values[90'000] = NAN;
  values[70'000] = 0.5;
  EXPECT_EQ(find({0, 1}), 90'000);
  EXPECT_EQ(find({0, 1, true}), 70'000);
}

TEST_P(ArraysTest, SumDoesNotDependOnOrder) {
  std::vector<double> values(kCount);
  std::lognormal_distribution<double> magnitude(0, 5);
  for (double& value : values) value = magnitude(random) * (random() % 3 == 0 ? -1 : 1);
  const auto plain = static_cast<double>(std::accumulate(values.begin(), values.end(), 0.0L));
  const double sum = sum_over_group(context(), upload(values).data(), kCount);
  std::shuffle(values.begin(), values.end(), random);
  EXPECT_EQ(sum_over_group(context(), upload(values).data(), kCount), sum);
  EXPECT_NEAR(sum / plain, 1, 1e-14);
  values[5] = NAN;
  EXPECT_TRUE(std::isnan(sum_over_group(context(), upload(values).data(), kCount)));
  EXPECT_EQ(sum_over_group(context(), nullptr, 0), 0);
}

TEST_P(ArraysTest, SumOfAnyMagnitudesEqualsOneTermAtATime) {
  for (const int lowest : {-1074, -500, -30, 800}) {
    std::vector<double> values(5000);
    ExactSum plain;
    for (double& value : values) {
      value = std::ldexp(static_cast<double>(static_cast<int64_t>(random()) >> 11),
                         lowest + static_cast<int>(random() % 150));
      plain.add(value);
    }
    std::ranges::sort(values);
    const ExactSum sum = backend().arrays().sum(StoredTerms{upload(values).data()}, 5000);
    EXPECT_EQ(sum.value(), plain.value());
    EXPECT_EQ(sum.largest(), std::max(-values.front(), values.back()));
    EXPECT_NEAR(sum.value() / std::accumulate(values.begin(), values.end(), 0.0L), 1, 1e-14);
  }
  EXPECT_EQ(sum_over_group(context(), upload<double>({1e15, 0.125, -1e15}).data(), 3), 0.125);
}

TEST_P(ArraysTest, GradientRangesAndLeafSumsEqualOneRowAtATime) {
  constexpr FixedScale kScale{0x1p-40, 0x1p-44, 0x1p40, 0x1p44};
  for (const int64_t leaves : {1, 63, 20'000}) {
    std::normal_distribution<float> normal;
    std::vector<GradientPair> pairs(kCount);
    std::vector<float> places(kCount);
    std::vector<GradientSum> sums(leaves);
    GradientRange plain;
    for (int64_t row = 0; row < kCount; ++row) {
      pairs[row] = {row % 5 == 0 ? 0 : normal(random), std::abs(normal(random))};
      const uint64_t leaf = random() % leaves;
      places[row] = static_cast<float>(leaf);
      sums[leaf] += kScale.to_fixed(pairs[row]);
      plain.add(pairs[row]);
    }
    const auto on_device = upload(pairs);
    EXPECT_TRUE(std::ranges::equal(
        backend().arrays().sum_by_leaf({upload(places).data(), on_device.data(), kCount, kScale},
                                       leaves),
        sums,
        [](GradientSum found, GradientSum expected) { return (found - expected).is_zero(); }));
    const auto fields = [](const GradientRange& range) {
      return std::tuple(range.largest_gradient, range.largest_hessian, range.smallest_hessian,
                        range.nonzero_gradients, range.gradient_exponents);
    };
    EXPECT_EQ(fields(backend().arrays().measure(on_device.data(), kCount)), fields(plain));
  }
}

// Random, ascending, descending and equal keys in the bits from 40 to 60, above their positions.
std::vector<std::vector<uint64_t>> keys_with_positions(int64_t count) {
  std::mt19937_64 random(2);
  std::vector<std::vector<uint64_t>> lists(4);
  for (int64_t at = 0; at < count; ++at) {
    const uint64_t keys[] = {random() % 5000, uint64_t(at / 3), uint64_t(count - at) / 3, 7};
    for (int list = 0; list < 4; ++list)
      lists[list].push_back(random() << 60 | keys[list] << 40 | (count - at));
  }
  return lists;
}

constexpr uint64_t kMiddleBits = uint64_t{0xfffff} << 40;

std::vector<uint64_t> sorted_by_middle_bits(std::vector<uint64_t> keys) {
  std::ranges::stable_sort(keys, {}, [](uint64_t key) { return key & kMiddleBits; });
  return keys;
}

TEST_P(ArraysTest, SortLooksOnlyAtTheBitsNamed) {
  for (const int64_t count : {50, 3000}) {
    for (const std::vector<uint64_t>& keys : keys_with_positions(count)) {
      const auto sorted = upload(keys);
      backend().arrays().sort_pairs(sorted.data(), nullptr, count, {40, 60});
      EXPECT_TRUE(sorted.to_host() == sorted_by_middle_bits(keys));
    }
  }
}

// With room for 100 items these take no pass of merging, one, and two.
TEST(MergeSortTest, IsStableThroughAnyNumberOfMerges) {
  for (const int64_t count : {0, 100, 101, 3200, 3301}) {
    for (std::vector<uint64_t> keys : keys_with_positions(count)) {
      const std::vector<uint64_t> expected = sorted_by_middle_bits(keys);
      std::vector<uint32_t> values(keys.begin(), keys.end());
      cpu::merge_sort(Threads(2), keys.data(), values.data(), count, kMiddleBits, 2400);
      EXPECT_TRUE(keys == expected);
      EXPECT_TRUE(values == std::vector<uint32_t>(expected.begin(), expected.end()));
    }
  }
}

TEST_P(ArraysTest, SortIsStable) {
  std::vector<uint64_t> keys(kCount);
  for (uint64_t& key : keys) key = random() & 0xf0000300000100ff;
  std::vector<uint32_t> order(kCount);
  std::iota(order.begin(), order.end(), 0);
  const auto sorted_keys = upload(keys);
  const auto sorted_order = upload(order);
  backend().arrays().sort_pairs(sorted_keys.data(), sorted_order.data(), kCount);
  std::stable_sort(order.begin(), order.end(), [&](auto a, auto b) { return keys[a] < keys[b]; });
  std::sort(keys.begin(), keys.end());
  EXPECT_EQ(sorted_keys.to_host(), keys);
  EXPECT_EQ(sorted_order.to_host(), order);
}

TEST_P(ArraysTest, RunningSum) {
  std::vector<int64_t> values(kCount);
  for (int64_t& value : values) value = static_cast<int64_t>(random()) >> 20;
  const auto sums = upload(values);
  backend().arrays().running_sum(sums.data(), kCount);
  std::inclusive_scan(values.begin(), values.end(), values.begin());
  EXPECT_EQ(sums.to_host(), values);
}

}  // namespace
}  // namespace hornbeam
