#include <gtest/gtest.h>

#include <map>

#include "tuning/examples.h"
#include "tuning/target_statistics.h"

namespace hornbeam {
namespace {

constexpr int64_t kRows = 400;

Table table_of_planes(const std::vector<float>& planes, std::vector<std::string> types) {
  const auto columns = static_cast<int32_t>(types.size());
  return {{.columns = columns, .types = std::move(types)},
          {view_planes(Buffer<float>::from_host(host_memory(), planes), kRows, columns)}};
}

// A categorical column with missing values, a numeric one of few values, and a class.
class TuningTest : public testing::Test {
 protected:
  TuningTest() {
    const RandomKey key(1, Draw::kFolds);
    for (int64_t row = 0; row < kRows; ++row) {
      const uint32_t bits = key.child(row).bits();
      values[row] = bits % 41 == 40 ? missing_value() : static_cast<float>(bits % 41);
      values[kRows + row] = static_cast<float>(bits / 41 % 5) - 1.5F;
      labels[row] = bits / 205 % 4 == 0 ? 1 : 0;
      weights[row] = static_cast<float>(1 + row % 2 * 2) / 2;
    }
  }

  Examples examples() const {
    const Table label = table_of_planes(labels, {"float"});
    const Table weight = table_of_planes(weights, {"float"});
    const auto matrix = Matrix::copy_of(table(), {{"label", &label}, {"weight", &weight}}, {});
    return {*matrix->content(), {.objective = "binary:logistic"}, 1};
  }

  Table table() const { return table_of_planes(values, {"c", "float"}); }

  Buckets pairs() const {
    const Levels first = levels_of(table(), {0});
    const Levels second = levels_of_values(table(), 1, 5).value_or(Levels());
    return buckets_of(std::vector{&first, &second});
  }

  std::vector<float> values = std::vector<float>(2 * kRows);
  std::vector<float> labels = std::vector<float>(kRows);
  std::vector<float> weights = std::vector<float>(kRows);
};

TEST_F(TuningTest, BucketsAreTheDistinctPairsInOrder) {
  const Buckets buckets = pairs();
  std::map<std::pair<float, float>, std::vector<int64_t>> expected;
  for (int64_t row = 0; row < kRows; ++row) {
    expected[{is_missing(values[row]) ? -1 : values[row], values[kRows + row]}].push_back(row);
  }
  ASSERT_EQ(buckets.keys.size(), expected.size());
  int32_t bucket = 0;
  for (const auto& [pair, rows] : expected) {
    for (const int64_t row : rows) EXPECT_EQ(buckets.of_row[row], bucket);
    ++bucket;
  }
  EXPECT_EQ(find_buckets(buckets.parts, buckets.keys, table()), buckets.of_row);
  EXPECT_FALSE(levels_of_values(table(), 1, 4));
}

TEST_F(TuningTest, TheLargestBucketsAreKept) {
  const Buckets all = pairs();
  const Buckets kept = with_largest_buckets(all, 60);
  ASSERT_GT(kept.others(), 0);
  ASSERT_LE(kept.others(), 60);
  const std::vector<int64_t> sizes = kept.sizes();
  const int64_t smallest = *std::min_element(sizes.begin(), sizes.end() - 1);
  for (int64_t row = 0; row < kRows; ++row) {
    EXPECT_EQ(kept.of_row[row] == kept.others(), all.sizes()[all.of_row[row]] < smallest);
  }
  EXPECT_EQ(find_buckets(kept.parts, kept.keys, table()), kept.of_row);
}

TEST_F(TuningTest, ARowSeesOnlyEarlierTrainingLabels) {
  const Examples given = examples();
  const Buckets buckets = pairs();
  const TargetStatistics statistics(given);
  const std::vector<int64_t> order = shuffled_numbers(300, RandomKey(2, Draw::kFolds));
  std::vector<float> planes(kRows * statistics.width(buckets));
  statistics.write_ordered(buckets, {order}, false, planes.data());

  double prior = 0;
  for (int64_t row = 0; row < kRows; ++row) prior += weights[row] * labels[row] / kRows;
  const auto mean_of = [&](int32_t bucket, std::span<const int64_t> rows) {
    double sum = kPriorRows * prior;
    double weight = kPriorRows;
    for (const int64_t row : rows) {
      if (buckets.of_row[row] == bucket) sum += weights[row] * labels[row], weight += weights[row];
    }
    return sum / weight;
  };
  const std::vector<int64_t> sizes = buckets.sizes();
  for (int64_t row = 0; row < kRows; ++row) {
    const std::span<const int64_t> seen(order.begin(), std::ranges::find(order, row));
    EXPECT_NEAR(planes[row], mean_of(buckets.of_row[row], seen), 1e-6);
    const bool is_trained = std::ranges::any_of(
        order, [&](int64_t other) { return buckets.of_row[other] == buckets.of_row[row]; });
    EXPECT_EQ(planes[kRows + row], is_trained ? sizes[buckets.of_row[row]] - 1 : 0);
  }
  const auto kept = std::get<StatisticTable>(statistics.derivation_of(buckets).rule);
  const std::vector<int64_t> every_row = shuffled_numbers(kRows, {});
  for (int64_t bucket = 0; bucket <= buckets.others(); ++bucket) {
    EXPECT_NEAR(kept.values[2 * bucket], mean_of(static_cast<int32_t>(bucket), every_row), 1e-6);
    EXPECT_EQ(kept.values[2 * bucket + 1], sizes[bucket] - (sizes[bucket] > 3 ? 1 : 0));
  }
}

TEST_F(TuningTest, ARowSeesNoLabelOfItsOwnGroup) {
  Labels grouped{kRows, 1};
  for (int64_t row = 0; row < kRows; ++row) grouped.groups.push_back(static_cast<double>(row % 9));
  const RowOrder order = FoldPlan(grouped, labels, true, {}, 0).order_of(numbers_below(kRows), {});
  const auto means = [&] {
    const Examples given = examples();
    const TargetStatistics statistics(given);
    std::vector<float> planes(kRows * statistics.width(pairs()));
    statistics.write_ordered(pairs(), order, false, planes.data());
    return planes;
  };
  const std::vector<float> before = means();
  // These rows all have one weight, so the mean of all labels stays.
  for (int64_t row = 4; row + 18 < kRows; row += 36) std::swap(labels[row], labels[row + 18]);
  const std::vector<float> after = means();
  for (int64_t row = 4; row < kRows; row += 9) EXPECT_EQ(after[row], before[row]);
  EXPECT_NE(after, before);
}

}  // namespace
}  // namespace hornbeam
