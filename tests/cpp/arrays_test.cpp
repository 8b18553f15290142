#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "backends.h"
#include "compute/array_kernel.h"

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
  EXPECT_NEAR(sum / plain, 1, 1e-10);
  values[5] = NAN;
  EXPECT_TRUE(std::isnan(sum_over_group(context(), upload(values).data(), kCount)));
  EXPECT_EQ(sum_over_group(context(), nullptr, 0), 0);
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
