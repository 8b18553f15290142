#include "backends.h"
#include "booster/booster.h"
#include "random_table.h"
#include "ranks.h"

namespace hornbeam {
namespace {

constexpr int64_t kSplitRows = 403;
constexpr int32_t kSplitColumns = 60;  // the last 40 are mostly missing

struct SplitCase {
  std::vector<Setting> settings;
  bool sparse = false;
  int64_t page_rows = kMostPageRows;
  int32_t outputs = 1;
};

struct SplitOutcome {
  std::string model;
  std::vector<double> scores;
  std::vector<float> margins;
  std::vector<float> leaves;

  bool operator==(const SplitOutcome&) const = default;
};

class ColumnSplitTest : public OnEveryBackend {
 protected:
  static std::unique_ptr<Matrix> share_of(uint64_t seed, const SplitCase& given, int32_t first,
                                          int32_t end, const Environment& environment) {
    const RandomTable whole(kSplitRows, kSplitColumns, seed, 20);
    RandomTable labels(kSplitRows, given.outputs, seed);
    RandomTable own(kSplitRows, end - first, seed);
    own.schema.types.assign(whole.schema.types.begin() + first, whole.schema.types.begin() + end);
    for (int64_t row = 0; row < kSplitRows; ++row) {
      for (int32_t column = 0; column < kSplitColumns; ++column) {
        const float value = whole.at(row, column);
        if (column >= first && column < end) own.at(row, column - first) = value;
        labels.at(row, column % given.outputs) += std::isnan(value) ? 0 : 3 * std::sin(value);
      }
    }
    const Table label = labels.dense();
    const bool has_label = environment.communicator().rank() == 0;
    return Matrix::copy_of(given.sparse ? own.sparse() : own.dense(),
                           has_label ? FieldTables{{"label", &label}} : FieldTables(), environment);
  }

  // Three rounds on the columns from `first` up to `end`.
  SplitOutcome train(const SplitCase& given, int32_t first, int32_t end,
                     Communicator& group) const {
    const Environment environment{.threads = 2,
                                  .group = {std::shared_ptr<void>(std::make_shared<int>()), &group},
                                  .page_rows = given.page_rows,
                                  .by_column = group.size() > 1};
    const auto training = share_of(1, given, first, end, environment);
    const auto test = share_of(2, given, first, end, environment);
    Booster booster;
    const Setting device[] = {{"device", GetParam() == "cuda" ? "cuda" : "cpu"}, {"max_bin", "32"}};
    booster.set_params(device);
    booster.set_params(given.settings);
    SplitOutcome outcome;
    for (int round = 0; round < 3; ++round) {
      booster.update(*training, environment);
      for (Matrix* data : {training.get(), test.get()}) {
        outcome.scores.push_back(booster.evaluate(*data, environment).front().value);
      }
    }
    booster.reset();
    outcome.model = booster.write_model(ModelFormat::kUbjson);
    outcome.margins = booster.predict(*test, {}, environment).values.to_host();
    outcome.leaves =
        booster.predict(*test, {.kind = Predicted::kLeaves, .first_round = 1}, environment)
            .values.to_host();
    return outcome;
  }

  void expect_one_outcome(const SplitCase& given, const std::vector<int32_t>& bounds) const {
    const SplitOutcome alone = train(given, 0, kSplitColumns, single_process());
    EXPECT_LT(alone.scores[4], alone.scores[0]);
    for (const SplitOutcome& outcome :
         run_ranks(static_cast<int>(bounds.size()) - 1, [&](Communicator& group) {
           return train(given, bounds[group.rank()], bounds[group.rank() + 1], group);
         })) {
      EXPECT_TRUE(outcome.model == alone.model);
      EXPECT_TRUE(outcome == alone);
    }
  }
};

HB_ON_EVERY_BACKEND(ColumnSplitTest);

TEST_P(ColumnSplitTest, AnySharesGiveTheOutcomeOfOneProcess) {
  for (const std::vector<int32_t>& bounds : std::vector<std::vector<int32_t>>{
           {0, 5, 60}, {0, 0, 60}, {0, 7, 60, 60}, {0, 1, 8, 9, 9, 60}}) {
    expect_one_outcome({}, bounds);
    expect_one_outcome({.sparse = true, .page_rows = 101}, bounds);
  }
}

TEST_P(ColumnSplitTest, EveryWayOfGrowingGivesTheOutcomeOfOneProcess) {
  const std::vector<SplitCase> cases{
      {{{"subsample", "0.6"}, {"colsample_bytree", "0.15"}}},
      {{{"colsample_bylevel", "0.7"}, {"colsample_bynode", "0.5"}, {"max_cached_hist_node", "3"}}},
      {{{"max_cat_to_onehot", "4"}, {"min_samples_leaf", "5"}, {"random_thresholds", "3"}}},
      {{{"monotone_constraints", "(1,-1,0,0,0,0,0,0,0,1,1,-1)"},
        {"interaction_constraints", "[[0,5,10],[1,2,6,12,13,30]]"}}},
      {{{"grow_policy", "lossguide"}, {"max_leaves", "13"}, {"max_depth", "0"}}},
      {{{"grow_policy", "symmetric"}, {"max_depth", "4"}}, false, 150},
      {{{"subsample", "0.5"}, {"leaves_from_all_rows", "true"}}},
      {{{"multi_strategy", "multi_output_tree"}, {"max_depth", "3"}}, false, kMostPageRows, 2},
      {{{"rate_drop", "0.5"}, {"one_drop", "true"}, {"num_parallel_tree", "2"}}},
  };
  for (const SplitCase& each : cases) {
    SCOPED_TRACE(each.settings.front().name + "=" + each.settings.front().value);
    expect_one_outcome(each, {0, 6, 11, 60});
  }
}

}  // namespace
}  // namespace hornbeam
