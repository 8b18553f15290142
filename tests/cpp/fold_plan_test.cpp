#include "fit/fold_plan.h"

#include <gtest/gtest.h>

#include <set>

namespace hornbeam {
namespace {

struct RandomRows {
  RandomRows(int64_t seed, int64_t rows) : labels{rows, 1} {
    const RandomKey key(seed, Draw::kFolds);
    for (int64_t row = 0; row < rows; ++row) {
      const uint32_t bits = key.child(row).bits();
      classes.push_back(bits % 4 == 0 ? 1 : 0);
      keys.push_back(bits / 4 % (10 + seed));
    }
  }

  std::set<double> keys_of(std::span<const int64_t> rows) const {
    std::set<double> found;
    for (const int64_t row : rows) found.insert(keys[row]);
    return found;
  }

  Labels labels;
  std::vector<float> classes;
  std::vector<double> keys;
};

void expect_each_row_held_out_once(const FoldPlan& plan, int64_t rows, int32_t folds) {
  std::vector<int> times(rows);
  for (int32_t number = 0; number < folds; ++number) {
    const Fold fold = plan.fold(number, folds);
    EXPECT_FALSE(fold.held_out.empty());
    EXPECT_EQ(fold.training.size() + fold.held_out.size(), rows);
    for (const int64_t row : fold.held_out) ++times[row];
  }
  EXPECT_EQ(times, std::vector<int>(rows, 1));
  EXPECT_TRUE(plan.fold(0, 0).held_out.empty());
}

TEST(FoldPlanTest, FoldsHoldEachRowOutOnceAndShareEachClass) {
  for (const int64_t rows : {int64_t{30}, int64_t{401}, kManyRows + 1}) {
    RandomRows data(rows, rows);
    for (const bool is_consecutive : {false, true}) {
      if (is_consecutive) std::ranges::sort(data.classes);
      FoldPlan plan(data.labels, data.classes, true, {}, 3);
      plan.set_consecutive(is_consecutive);
      expect_each_row_held_out_once(plan, rows, 7);
      for (int32_t number = 0; number < 7; ++number) {
        double found = 0;
        for (const int64_t row : plan.fold(number, 7).held_out) found += data.classes[row];
        EXPECT_NEAR(found, static_cast<double>(std::ranges::count(data.classes, 1)) / 7, 1);
      }
    }
  }
}

TEST(FoldPlanTest, AConsecutiveFoldOfMixedClassesIsOneStretch) {
  const RandomRows data(1, 401);
  FoldPlan plan(data.labels, data.classes, true, {}, 3);
  plan.set_consecutive(true);
  expect_each_row_held_out_once(plan, 401, 7);
  for (int32_t number = 0; number < 7; ++number) {
    const std::vector<int64_t> held = plan.fold(number, 7).held_out;
    EXPECT_EQ(held.back() - held.front() + 1, std::ssize(held));
  }
}

TEST(FoldPlanTest, GroupsStayWhole) {
  for (int64_t seed = 0; seed < 20; ++seed) {
    RandomRows data(seed, 300);
    data.labels.groups = data.keys;
    const FoldPlan plan(data.labels, data.classes, true, {}, seed);
    const auto folds = static_cast<int32_t>(2 + seed % 8);
    expect_each_row_held_out_once(plan, 300, folds);
    const Fold fold = plan.fold(1, folds);
    EXPECT_EQ(data.keys_of(fold.training).size() + data.keys_of(fold.held_out).size(),
              plan.units());
  }
}

TEST(FoldPlanTest, RowsAreValidatedOnlyAfterAllThatAreTrainedOn) {
  for (int64_t seed = 0; seed < 20; ++seed) {
    RandomRows data(seed, 300);
    data.labels.times = data.keys;
    const FoldPlan plan(data.labels, data.classes, true, {}, seed);
    const auto folds = static_cast<int32_t>(lesser(2 + seed, plan.most_folds()));
    for (int32_t number = 0; number < folds; ++number) {
      const Fold fold = plan.fold(number, folds);
      ASSERT_FALSE(fold.training.empty() || fold.held_out.empty());
      EXPECT_LT(*data.keys_of(fold.training).rbegin(), *data.keys_of(fold.held_out).begin());
    }
    EXPECT_TRUE(data.keys_of(plan.fold(0, folds).held_out).contains(std::ranges::max(data.keys)));
  }
}

}  // namespace
}  // namespace hornbeam
