#include "train/metric.h"

#include <functional>

#include "base/caller.h"
#include "labelled_rows.h"

namespace hornbeam {
namespace {

const Params kParams{.quantile_alpha = {0.2F, 0.7F}, .expectile_alpha = {0.2F, 0.7F}};

struct Case {
  std::string name;
  Labels labels;
  int32_t columns = 1;
  int32_t outputs = 1;
  int64_t longest_query = 0;

  // More rows than two levels of a running sum cover, with predictions between 0 and 1.
  LabelledRows data(bool weighted, int64_t rows = 4500) const {
    auto data = LabelledRows::random(labels, rows, columns, outputs);
    for (float& score : data.scores) score = (score + 2) / 4.5F;
    if (longest_query > 0) data.add_queries(longest_query);
    if (weighted) data.add_weights();
    return data;
  }
};

std::vector<Case> all_cases() {
  using enum Labels;
  std::vector<Case> cases{{"rmse", kReal, 2, 2},       {"quantile", kReal, 1, 2},
                          {"expectile", kReal, 1, 2},  {"cox-nloglik", kTimes},
                          {"aft-nloglik", kIntervals}, {"interval-regression-accuracy", kIntervals},
                          {"auc", kBinary, 2, 2},      {"ndcg@5", kGrades, 1, 1, 900},
                          {"ndcg-", kGrades, 1, 1, 50}};
  for (const char* name : {"mae", "mape", "mphe", "rmsle", "poisson-nloglik", "gamma-nloglik",
                           "gamma-deviance", "tweedie-nloglik@1.2"}) {
    cases.push_back({name, kPositive});
  }
  for (const char* name : {"logloss", "error", "error@0.3", "auc", "aucpr", "ams@0", "ams@0.2"}) {
    cases.push_back({name, kBinary});
  }
  for (const char* name : {"mlogloss", "merror", "auc", "aucpr"})
    cases.push_back({name, kClasses, 1, 3});
  for (const char* name : {"map", "map@3-", "pre@4", "auc", "aucpr"}) {
    cases.push_back({name, kBinary, 1, 1, 12});
  }
  return cases;
}

double evaluate(const Context& context, Metric& metric, const LabelledRows& data, int32_t outputs) {
  return metric.evaluate(context, data.fields(context.memory()),
                         Buffer<float>::from_host(context.memory(), data.scores).data(), outputs);
}

double evaluate(const Context& context, const std::string& name, const LabelledRows& data,
                int32_t outputs = 1) {
  return evaluate(context, *make_metric(name, kParams), data, outputs);
}

class MetricTest : public OnEveryBackendAndSplit {};
HB_ON_EVERY_BACKEND(MetricTest);

TEST_P(MetricTest, EqualsThePlainCpuOnAnyRanks) {
  for (const Case& test : all_cases()) {
    const auto reused = make_metric(test.name, kParams);
    EXPECT_EQ(reused->name(), test.name);
    for (const bool weighted : {false, true}) {
      SCOPED_TRACE(test.name + (weighted ? " with weights" : ""));
      const LabelledRows data = test.data(weighted);
      const double expected = evaluate(plain_cpu(), test.name, data, test.outputs);
      EXPECT_EQ(evaluate(context(), *reused, data, test.outputs), expected);
      EXPECT_EQ(on_ranks(data,
                         [&](const Context& context, const auto& part) {
                           return evaluate(context, test.name, part, test.outputs);
                         }),
                std::vector(5, expected));
    }
  }
}

TEST_P(MetricTest, RowsOfWeightZeroAreNoRows) {
  for (const Case& test : all_cases()) {
    if (test.longest_query > 0) continue;
    LabelledRows data = test.data(true, 500);
    data.spoil_weightless_rows();
    EXPECT_EQ(evaluate(context(), test.name, data, test.outputs),
              evaluate(context(), test.name, data.without_weightless_rows(), test.outputs))
        << test.name;
  }
}

TEST_P(MetricTest, WarnsOfNanByName) {
  std::string warning;
  const Caller caller{.poll_interrupt = [] {},
                      .warn = [&](const std::string& text) { warning = text; }};
  const CallerScope scope(caller);
  for (const Case& test : all_cases()) {
    LabelledRows spoilt = test.data(false, 60);
    std::fill(spoilt.scores.begin() + 30, spoilt.scores.end(), NAN);
    for (const LabelledRows& data : {spoilt, LabelledRows()}) {
      warning.clear();
      EXPECT_TRUE(std::isnan(evaluate(context(), test.name, data, test.outputs))) << test.name;
      EXPECT_TRUE(warning.starts_with("the metric " + test.name + " is NaN")) << warning;
    }
  }
}

TEST_P(MetricTest, ScalesExactlyWithLabelsAndWeights) {
  for (const auto& [name, power] :
       {std::pair{"rmse", 1}, {"mae", 1}, {"mape", 0}, {"gamma-deviance", 0}}) {
    for (const float scale : {0x1p-30F, 0x1p70F}) {
      LabelledRows data = Case{name, Labels::kPositive}.data(true, 100);
      const double expected = evaluate(context(), name, data) * std::pow(double{scale}, power);
      for (std::vector<float>* field : {&data.labels, &data.scores, &data.weights}) {
        for (float& value : *field) value *= scale;
      }
      EXPECT_EQ(evaluate(context(), name, data), expected) << name;
    }
  }
}

TEST_P(MetricTest, MeansFollowTheirFormulas) {
  const std::vector<std::pair<std::string, double (*)(double, double)>> formulas{
      {"mae", [](double p, double y) { return std::abs(p - y); }},
      {"mphe", [](double p, double y) { return std::hypot(1, p - y) - 1; }},
      {"logloss", [](double p, double y) { return -y * std::log(p) - (1 - y) * std::log(1 - p); }},
      {"poisson-nloglik",
       [](double p, double y) { return std::lgamma(y + 1) + p - y * std::log(p); }},
      {"gamma-deviance", [](double p, double y) { return 2 * (std::log(p / y) + y / p - 1); }},
      {"tweedie-nloglik@1.5", [](double p, double y) { return 2 * (y + p) / std::sqrt(p); }}};
  const LabelledRows data = Case{"", Labels::kPositive}.data(true, 300);
  for (const auto& [name, formula] : formulas) {
    double sum = 0;
    double weight = 0;
    for (int64_t row = 0; row < data.rows; ++row) {
      sum += data.weights[row] * formula(data.scores[row], data.labels[row]);
      weight += data.weights[row];
    }
    EXPECT_NEAR(evaluate(context(), name, data), sum / weight, 1e-6) << name;
  }
}

TEST_P(MetricTest, AucIsTheChanceThatAPositiveOutscoresANegative) {
  LabelledRows data = Case{"auc", Labels::kBinary}.data(true, 400);
  for (float& score : data.scores) score = std::round(score * 30);
  double won = 0;
  double pairs = 0;
  for (int64_t a = 0; a < data.rows; ++a) {
    for (int64_t b = 0; b < data.rows; ++b) {
      const double pair =
          double{data.weights[a]} * data.weights[b] * data.labels[a] * (1 - data.labels[b]);
      pairs += pair;
      won += pair * (data.scores[a] == data.scores[b] ? 0.5 : data.scores[a] > data.scores[b]);
    }
  }
  EXPECT_NEAR(evaluate(context(), "auc", data), won / pairs, 1e-12);
}

TEST_P(MetricTest, RankingMetricsOfASmallExample) {
  const LabelledRows data{.rows = 7,
                          .labels = {0, 1, 1, 0, 1, 0, 0},
                          .scores = {5, 4, 3, 2, 1, 1, 2},
                          .query_starts = {0, 5, 5, 7},
                          .query_weights = {3, 9, 1}};
  const double precisions = (1 / 2. + 2 / 3. + 3 / 5.) / 3;
  EXPECT_DOUBLE_EQ(evaluate(context(), "map", data), (3 * precisions + 1) / 4);
  EXPECT_DOUBLE_EQ(evaluate(context(), "map-", data), 3 * precisions / 4);
  EXPECT_DOUBLE_EQ(evaluate(context(), "pre@2", data), 3 * 0.5 / 4);
  EXPECT_DOUBLE_EQ(evaluate(context(), "ndcg@2-", data), 3 / (1 + std::log2(3)) / 4);
}

TEST_P(MetricTest, PiecesOfAQueryMustBeNeighboursOfEqualWeight) {
  const auto complaints = [&](int64_t last_qid, float weight) {
    return run_ranks(2, [&](Communicator& group) {
      const bool first = group.rank() == 0;
      const LabelledRows data{.rows = 2,
                              .labels = {0, 1},
                              .scores = {0, 1},
                              .query_starts = {0, 1, 2},
                              .query_weights = {first ? 1 : weight, 1},
                              .boundary_qids = {first ? 7 : 8, first ? 8 : last_qid}};
      const auto backend = make_backend();
      return complaint_of([&] { evaluate({*backend, group}, "ndcg", data); });
    });
  };
  EXPECT_EQ(complaints(9, 1), std::vector<std::string>(2, "no error"));
  EXPECT_EQ(complaints(9, 3),
            std::vector<std::string>(
                2, "the query with qid 8 has the weight 1 before row 2, but 3 from there on"));
  for (const std::string& complaint : complaints(7, 1))
    EXPECT_TRUE(complaint.starts_with("qid 7 comes back up to row 3")) << complaint;
}

TEST(MetricNameTest, MalformedNamesAreRefused) {
  for (const char* name :
       {"", "rmsee", "rmse@3", "auc-", "error@", "error@x", "error@nan", "ndcg@0", "ndcg@1.5",
        "map@-3", "ams", "ams@2", "tweedie-nloglik", "tweedie-nloglik@2"}) {
    EXPECT_NE(complaint_of([&] { make_metric(name, {}); }).find(join_text("'", name, "'")),
              std::string::npos)
        << name;
  }
  EXPECT_EQ(complaint_of([] { make_metric("quantile", {}); }),
            "the metric quantile needs the parameter quantile_alpha");
}

}  // namespace
}  // namespace hornbeam
