#include <gtest/gtest.h>

#include "booster/explain.h"
#include "model/dump.h"
#include "model/importance.h"

namespace hornbeam {
namespace {

// Columns a, b and c. The only split reads a column that is derived from c and a, which is 1 if
// both are at least 5. Before it come derived columns that no tree reads.
Model model_with_derived_columns() {
  const uint64_t both_high = extended_statistic_key(extended_statistic_key(0, 1), 1);
  Model model{.schema = {3, {"a", "b", "c"}},
              .base_score = {0},
              .tree_outputs = {0},
              .round_starts = {0, 1}};
  model.derivations = {
      {{1}, {"unused"}, StatisticTable{{{5}}, {}, {7}}},
      {{2, 0}, {"count", "mean"}, StatisticTable{{{5}, {5}}, {both_high}, {9, 1, 9, 0}}}};
  const TreeNode split{.left = 1, .right = 2, .column = 5, .threshold = 0.5, .gain = 6, .cover = 4};
  model.trees = {{1, {split, {.cover = 3}, {.cover = 1}}, {0, 0, 8}, {0, 0, 8}}};
  return model;
}

class DerivedColumnsTest : public testing::Test {
 protected:
  const std::vector<float> values{6, 0, 6, 6, 0, 0};  // two rows
  const Table rows{{3},
                   {dense_batch(host_memory(), {values.data(), 12}, 2, 3, 4, missing_value())}};
  Booster booster{Params(), model_with_derived_columns()};
};

TEST_F(DerivedColumnsTest, AreComputedForTablesAndSingleRows) {
  EXPECT_EQ(booster.predict(rows, nullptr, {}, {}).values.to_host(), (std::vector<float>{8, 0}));
  float margin = 0;
  booster.predict_row(std::span(values).first(3), {}, {&margin, 1});
  EXPECT_EQ(margin, 8);
}

TEST_F(DerivedColumnsTest, ShareTheirShapleyValuesAmongTheirSources) {
  EXPECT_EQ(explain(booster, &rows, std::nullopt, {}, {}).values.to_host(),
            (std::vector<float>{3, 0, 3, 2, -1, 0, -1, 2}));
}

TEST_F(DerivedColumnsTest, FollowTheirSourcesInPartialDependence) {
  EXPECT_EQ(partial_dependence(booster, &rows, {{0, {0, 6}}}, {}, {}).means.values.to_host(),
            (std::vector<float>{0, 4}));
}

TEST_F(DerivedColumnsTest, AreShownByTheirSourcesAfterSavingAndLoading) {
  const Model model = read_model(booster.write_model(ModelFormat::kUbjson));
  EXPECT_TRUE(dump_trees(model, model.schema, "text", false)[0].starts_with("0:[mean(c, a)<0.5]"));
  std::map<int32_t, float> gains;
  for (const auto [column, score] : column_importances(model, "total_gain")) gains[column] = score;
  EXPECT_EQ(gains, (std::map<int32_t, float>{{0, 3}, {2, 3}}));
}

}  // namespace
}  // namespace hornbeam
