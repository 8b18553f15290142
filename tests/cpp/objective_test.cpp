#include "train/objective.h"

#include <functional>

#include "labelled_rows.h"
#include "predict/links.h"

namespace hornbeam {
namespace {

struct Case {
  Params params;
  Labels labels;
  int32_t columns = 1;
  int64_t longest_query = 0;

  LabelledRows data(bool weighted) const {
    auto rows =
        LabelledRows::random(labels, 1501, columns, make_objective(params)->outputs(columns));
    if (longest_query > 0) rows.add_queries(longest_query);
    if (weighted) rows.add_weights();
    return rows;
  }
};

std::vector<Case> all_cases() {
  using enum Labels;
  std::vector<Case> cases{
      {{.objective = "reg:squarederror"}, kReal, 2},
      {{.objective = "reg:absoluteerror"}, kReal, 2},
      {{.objective = "reg:pseudohubererror", .huber_slope = 2}, kReal},
      {{.objective = "reg:quantileerror", .quantile_alpha = {0.1F, 0.5F, 0.8F}}, kReal},
      {{.objective = "reg:expectileerror", .expectile_alpha = {0.1F, 0.5F, 0.8F}}, kReal},
      {{.objective = "reg:squaredlogerror"}, kPositive},
      {{.objective = "reg:squaredlog1perror"}, kPositive},
      {{.objective = "reg:normal"}, kReal},
      {{.objective = "reg:gamma"}, kPositive},
      {{.objective = "reg:tweedie"}, kPositive},
      {{.objective = "count:poisson"}, kGrades},
      {{.objective = "binary:logistic"}, kBinary, 2},
      {{.objective = "binary:logitraw", .scale_pos_weight = 3}, kBinary},
      {{.objective = "binary:hinge"}, kBinary},
      {{.objective = "multi:softprob", .num_class = 3}, kClasses},
      {{.objective = "multi:softmax", .num_class = 3}, kClasses},
      {{.objective = "multi:softprob", .num_class = 35}, kClasses},
      {{.objective = "survival:cox"}, kTimes},
      {{.objective = "rank:map", .lambdarank_pair_method = "mean"}, kBinary, 1, 300},
      {{.objective = "rank:ndcg"}, kGrades, 1, 70},
      {{.objective = "rank:ndcg", .lambdarank_num_pair_per_sample = 3}, kGrades, 1, 700},
      {{.objective = "rank:map"}, kBinary, 1, 20},
      {{.objective = "rank:ndcg", .lambdarank_unbiased = true}, kBinary, 1, 40},
      {{.objective = "rank:pairwise",
        .lambdarank_pair_method = "mean",
        .lambdarank_num_pair_per_sample = 2,
        .lambdarank_unbiased = true},
       kGrades,
       1,
       40}};
  for (const char* noise : {"normal", "logistic", "extreme"}) {
    cases.push_back({{.objective = "survival:aft", .aft_loss_distribution = noise}, kIntervals});
  }
  return cases;
}

struct Outcome {
  std::vector<float> base_score;
  Objective::State state;
  std::vector<std::vector<float>> rows;  // each output's gradient and hessian, then the predictions

  bool operator==(const Outcome&) const = default;
};

Outcome run(const Context& context, const Params& params, const LabelledRows& data, int32_t outputs,
            int32_t rounds = 2) {
  const auto objective = make_objective(params);
  const RowFields fields = data.fields(context.memory());
  objective->check(context, fields);
  Outcome outcome{objective->estimate_base_score(context, fields)};
  const auto margins = Buffer<float>::from_host(context.memory(), data.scores);
  const Buffer<GradientPair> pairs(context.memory(), margins.size());
  for (int32_t round = 0; round < rounds; ++round) {
    objective->gradients(context, fields, margins.data(), round, pairs.data());
  }
  outcome.state = objective->state();
  const int32_t planes = apply_link(context.arrays(), params.traits().link,
                                    {margins.data(), data.rows, outputs}, margins.data());
  outcome.rows.resize(data.rows);
  for (int64_t index = 0; const GradientPair pair : pairs.to_host()) {
    std::vector<float>& row = outcome.rows[index++ % data.rows];
    row.insert(row.end(), {pair.gradient, pair.hessian});
  }
  for (int64_t index = 0; const float prediction : margins.to_host(0, planes * data.rows)) {
    outcome.rows[index++ % data.rows].push_back(prediction);
  }
  return outcome;
}

int32_t outputs_of(const LabelledRows& data) {
  return static_cast<int32_t>(std::ssize(data.scores) / data.rows);
}

class ObjectiveTest : public OnEveryBackendAndSplit {
 protected:
  Outcome run_here(const Params& params, const LabelledRows& data) const {
    return run(context(), params, data, outputs_of(data));
  }

  // Compares the gradients with central differences of `loss`, a function of all margins.
  void expect_gradients_of(const Params& params, const LabelledRows& data,
                           const std::function<double(const std::vector<double>&)>& loss) const {
    const Outcome outcome = run_here(params, data);
    for (int64_t index = 0; index < std::ssize(data.scores); ++index) {
      std::vector<double> margins(data.scores.begin(), data.scores.end());
      margins[index] += 1e-5;
      const double above = loss(margins);
      margins[index] -= 2e-5;
      const double slope = (above - loss(margins)) / 2e-5;
      ASSERT_NEAR(outcome.rows[index % data.rows][2 * (index / data.rows)], slope,
                  1e-5 * (1 + std::abs(slope)))
          << params.objective << " at " << index;
    }
  }
};
HB_ON_EVERY_BACKEND(ObjectiveTest);

TEST_P(ObjectiveTest, EqualsThePlainCpuOnAnyRanks) {
  for (const Case& test : all_cases()) {
    for (const bool weighted : {false, true}) {
      SCOPED_TRACE(test.params.objective + (weighted ? " with weights" : ""));
      const LabelledRows data = test.data(weighted);
      const Outcome expected = run(plain_cpu(), test.params, data, outputs_of(data));
      EXPECT_TRUE(run_here(test.params, data) == expected);
      std::vector<std::vector<float>> rows(data.rows);
      for (int number = 0;
           const Outcome& rank : on_ranks(data, [&](const Context& context, const auto& part) {
             return run(context, test.params, part, outputs_of(data));
           })) {
        EXPECT_EQ(rank.base_score, expected.base_score);
        EXPECT_EQ(rank.state, expected.state);
        const std::vector<RowRun> runs = data.runs_of_ranks()[number++];
        for (auto next = rank.rows.begin(); const RowRun& run : runs) {
          std::copy_n(next, run.rows, rows.begin() + run.first_global_row);
          next += run.rows;
        }
      }
      EXPECT_TRUE(rows == expected.rows);
    }
  }
}

TEST_P(ObjectiveTest, RowsOfWeightZeroAreNoRows) {
  for (const Case& test : all_cases()) {
    if (test.longest_query > 0) continue;
    SCOPED_TRACE(test.params.objective);
    LabelledRows data = test.data(true);
    const Outcome expected = run_here(test.params, data.without_weightless_rows());
    const std::vector<float> scores = data.scores;
    data.spoil_weightless_rows();
    data.scores = scores;
    const Outcome outcome = run_here(test.params, data);
    EXPECT_EQ(outcome.base_score, expected.base_score);
    for (int64_t row = 0, kept = 0; row < data.rows; ++row) {
      if (data.weights[row] != 0) {
        ASSERT_EQ(outcome.rows[row], expected.rows[kept++]);
      } else {
        ASSERT_EQ(std::vector(outcome.rows[row].begin(),
                              outcome.rows[row].begin() + 2 * outputs_of(data)),
                  std::vector<float>(2 * outputs_of(data)));
      }
    }
  }
}

TEST_P(ObjectiveTest, ScalesExactlyWithTheLabel) {
  for (const Params& params :
       {Params{.objective = "reg:squarederror"}, Params{.objective = "reg:absoluteerror"},
        Params{.objective = "reg:quantileerror", .quantile_alpha = {0.3F}},
        Params{.objective = "reg:expectileerror", .expectile_alpha = {0.3F}}}) {
    for (const float scale : {0x1p-30F, 0x1p70F}) {
      auto data = LabelledRows::random(Labels::kReal, 200, 1, 1);
      Outcome expected = run_here(params, data);
      expected.base_score[0] *= scale;
      for (int64_t row = 0; row < data.rows; ++row) {
        for (float* value : {&data.labels[row], &data.scores[row], &expected.rows[row][0],
                             &expected.rows[row][2]}) {
          *value *= scale;
        }
      }
      EXPECT_TRUE(run_here(params, data) == expected) << params.objective << " times " << scale;
    }
  }
}

TEST_P(ObjectiveTest, PointwiseGradientsAreTheSlopesOfTheirLosses) {
  using Loss = double (*)(double margin, double label);
  const std::vector<std::tuple<std::string, Labels, Loss>> losses{
      {"reg:squarederror", Labels::kReal, [](double m, double y) { return (m - y) * (m - y) / 2; }},
      {"reg:pseudohubererror", Labels::kReal,
       [](double m, double y) { return 4 * std::hypot(4, m - y); }},
      {"binary:logistic", Labels::kBinary,
       [](double m, double y) { return std::log1p(std::exp(m)) - y * m; }},
      {"count:poisson", Labels::kGrades, [](double m, double y) { return std::exp(m) - y * m; }},
      {"reg:gamma", Labels::kPositive, [](double m, double y) { return y * std::exp(-m) + m; }},
      {"reg:tweedie", Labels::kPositive,
       [](double m, double y) { return 2 * y * std::exp(-m / 2) + 2 * std::exp(m / 2); }}};
  for (const auto& [objective, labels, loss] : losses) {
    auto data = LabelledRows::random(labels, 50, 1, 1);
    data.add_weights();
    // With a slope below the typical residual, the pseudo-Huber loss would be scaled up.
    const Params params{.objective = objective, .huber_slope = 4};
    expect_gradients_of(params, data, [&, loss = loss](const auto& margins) {
      double sum = 0;
      for (int64_t row = 0; row < data.rows; ++row) {
        sum += data.weights[row] * loss(margins[row], data.labels[row]);
      }
      return sum;
    });
  }
}

TEST_P(ObjectiveTest, SoftmaxGradientIsTheSlopeOfCrossEntropy) {
  auto data = LabelledRows::random(Labels::kClasses, 30, 1, 4);
  data.scores[30] = 200;
  expect_gradients_of(
      {.objective = "multi:softprob", .num_class = 4}, data, [&](const auto& margins) {
        double sum = 0;
        for (int64_t row = 0; row < 30; ++row) {
          double total = 0;
          for (int label = 0; label < 4; ++label) total += std::exp(margins[label * 30 + row]);
          sum += std::log(total) - margins[static_cast<int>(data.labels[row]) * 30 + row];
        }
        return sum;
      });
}

TEST_P(ObjectiveTest, CoxGradientIsTheSlopeOfThePartialLikelihood) {
  auto data = LabelledRows::random(Labels::kTimes, 100, 1, 1);
  for (int64_t row = 0; row < data.rows; ++row) data.labels[row] += static_cast<float>(row) / 512;
  expect_gradients_of({.objective = "survival:cox"}, data, [&](const auto& margins) {
    double sum = 0;
    for (int64_t row = 0; row < data.rows; ++row) {
      if (data.labels[row] <= 0) continue;
      double at_risk = 0;
      for (int64_t other = 0; other < data.rows; ++other) {
        if (std::abs(data.labels[other]) >= data.labels[row]) at_risk += std::exp(margins[other]);
      }
      sum += std::log(at_risk) - margins[row];
    }
    return sum;
  });
}

TEST_P(ObjectiveTest, FailureTimeGradientIsTheSlopeOfItsLikelihood) {
  const auto data = LabelledRows::random(Labels::kIntervals, 40, 1, 1);
  const Params params{.objective = "survival:aft", .aft_loss_distribution_scale = 2};
  expect_gradients_of(params, data, [&](const auto& margins) {
    double sum = 0;
    for (int64_t row = 0; row < data.rows; ++row) {
      const auto z = [&](double time) {
        return (std::log(time) - margins[row]) / 2 / std::sqrt(2);
      };
      const double low = z(data.lower[row]);
      const double high = z(data.upper[row]);
      sum += low == high ? low * low : -std::log(std::erf(high) - std::erf(low));
    }
    return sum;
  });
}

TEST_P(ObjectiveTest, FailureTimeFarFromThePredictionStillPullsIt) {
  const LabelledRows data{.rows = 4,
                          .scores = {-900, -900, 900, 900},
                          .lower = {1, 1, 0, 1},
                          .upper = {1, INFINITY, 1, 2}};
  for (const char* noise : {"normal", "logistic", "extreme"}) {
    const auto rows =
        run_here({.objective = "survival:aft", .aft_loss_distribution = noise}, data).rows;
    for (int row = 0; row < 4; ++row) {
      EXPECT_GE(rows[row][0] * (row < 2 ? -1.0F : 1.0F), 1) << noise << row;
      EXPECT_GT(rows[row][1], 0) << noise << row;
    }
  }
}

TEST_P(ObjectiveTest, PairsAreWeightedByWhatSwappingThemChanges) {
  auto data = LabelledRows::random(Labels::kBinary, 21, 1, 1);
  std::ranges::sort(data.scores, std::greater());
  const auto ndcg = [](std::vector<float> labels) {
    const auto gain = [&] {
      double sum = 0;
      for (int at = 0; at < 21; ++at) sum += labels[at] / std::log2(at + 2);
      return sum;
    };
    const double achieved = gain();
    std::ranges::sort(labels, std::greater());
    return achieved / gain();
  };
  const auto map = [](const std::vector<float>& labels) {
    double hits = 0;
    double sum = 0;
    for (int at = 0; at < 21; ++at) sum += labels[at] * (hits += labels[at]) / (at + 1);
    return sum / hits;
  };
  for (const std::string objective : {"rank:ndcg", "rank:map", "rank:ndcg", "rank:map"}) {
    // In the later turns the scores lie too far apart for their exponentials to be kept.
    data.scores[0] += 12;
    const auto metric = [&](const auto& labels) {
      return objective == "rank:map" ? map(labels) : ndcg(labels);
    };
    const Params params{.objective = objective,
                        .lambdarank_normalization = false,
                        .lambdarank_score_normalization = false};
    expect_gradients_of(params, data, [&](const auto& margins) {
      double sum = 0;
      for (int better = 0; better < 21; ++better) {
        for (int worse = 0; worse < 21; ++worse) {
          if (data.labels[better] <= data.labels[worse]) continue;
          std::vector<float> swapped = data.labels;
          std::swap(swapped[better], swapped[worse]);
          sum += std::abs(metric(swapped) - metric(data.labels)) *
                 std::log1p(std::exp(margins[worse] - margins[better]));
        }
      }
      return sum;
    });
  }
}

TEST_P(ObjectiveTest, DrawnPartnersAreUniformAmongOtherLabels) {
  // With equal scores a pair pulls by 1/2. A row draws one pair, and is drawn at the summed rates
  // of the rows with other labels: 1/5 from the best, 1/4 from the two next, 1/3 from the rest.
  const LabelledRows data{.rows = 6, .labels = {0, 2, 1, 0, 1, 0}, .scores = {0, 0, 0, 0, 0, 0}};
  const auto rows = run(context(),
                        {.objective = "rank:pairwise",
                         .lambdarank_pair_method = "mean",
                         .lambdarank_num_pair_per_sample = 1000},
                        data, 1, 1)
                        .rows;
  EXPECT_NEAR(rows[1][0], -(1 + 2 / 4. + 3 / 3.) / 2, 0.04);
  for (const int row : {2, 4}) EXPECT_NEAR(rows[row][0], (1 / 4. + 1 / 5. - 3 / 4. - 1) / 2, 0.04);
  for (const int row : {0, 3, 5}) EXPECT_NEAR(rows[row][0], (1 + 1 / 5. + 2 / 4.) / 2, 0.04);
}

// More documents than a CPU delivers drawn pairs to by walking their query, beside short queries.
TEST_P(ObjectiveTest, ShortQueriesGetTheSameGradientsBesideALongOne) {
  auto data = LabelledRows::random(Labels::kGrades, 67'000, 1, 1);
  data.query_starts = {0, 40, 45, 100, data.rows};
  for (const char* method : {"topk", "mean"}) {
    const Params params{.objective = "rank:ndcg", .lambdarank_pair_method = method};
    auto rows = run(context(), params, data, 1, 1).rows;
    rows.resize(100);
    EXPECT_TRUE(rows == run(plain_cpu(), params, data.part({{0, 100}}), 1, 1).rows) << method;
  }
}

TEST_P(ObjectiveTest, RestoredPositionBiasContinuesExactly) {
  const Case test{{.objective = "rank:ndcg", .lambdarank_unbiased = true}, Labels::kBinary, 1, 20};
  const LabelledRows data = test.data(false);
  const Objective::State after_one = run(context(), test.params, data, 1, 1).state;
  const auto resumed = make_objective(test.params);
  resumed->restore_state(after_one);
  const Buffer<GradientPair> pairs(context().memory(), data.rows);
  resumed->gradients(context(), data.fields(context().memory()), upload(data.scores).data(), 1,
                     pairs.data());
  EXPECT_NE(resumed->state(), after_one);
  EXPECT_EQ(resumed->state(), run_here(test.params, data).state);
  EXPECT_THROW(resumed->restore_state({{"ti+", "[1,x]"}}), InputError);
}

TEST_P(ObjectiveTest, NoticesOtherFields) {
  for (const Case& test : all_cases()) {
    if (test.params.lambdarank_unbiased) continue;
    const auto objective = make_objective(test.params);
    for (const bool weighted : {false, true}) {
      LabelledRows data = test.data(weighted);
      if (weighted) std::ranges::reverse(data.labels);
      const Buffer<GradientPair> pairs(context().memory(), std::ssize(data.scores));
      objective->gradients(context(), data.fields(context().memory()), upload(data.scores).data(),
                           1, pairs.data());
      const Outcome fresh = run_here(test.params, data);
      for (int64_t row = 0; const GradientPair pair : pairs.to_host(0, data.rows)) {
        ASSERT_EQ(pair.gradient, fresh.rows[row++][0]) << test.params.objective;
      }
    }
  }
}

TEST_P(ObjectiveTest, QuantileIntercepts) {
  LabelledRows data{.rows = 4, .labels = {8, 1, 4, 2}, .scores = std::vector<float>(12)};
  const Params params{.objective = "reg:quantileerror", .quantile_alpha = {0, 0.5F, 1}};
  EXPECT_EQ(run_here(params, data).base_score, (std::vector<float>{1, 2, 8}));
  data.weights = {1, 0, 3, 1};
  EXPECT_EQ(run_here(params, data).base_score, (std::vector<float>{2, 4, 8}));
}

TEST_P(ObjectiveTest, EveryRankNamesTheFaultyRow) {
  for (const Case& test : all_cases()) {
    LabelledRows data = test.data(false);
    (data.labels.empty() ? data.lower : data.labels)[1400] = NAN;
    for (const std::string& complaint :
         on_ranks(data, [&](const Context& context, const auto& part) {
           return complaint_of(
               [&] { make_objective(test.params)->check(context, part.fields(context.memory())); });
         })) {
      EXPECT_NE(complaint.find("in row 1400"), std::string::npos) << complaint;
      EXPECT_NE(complaint.find("is NaN, but for " + test.params.objective), std::string::npos);
    }
  }
}

}  // namespace
}  // namespace hornbeam
