// tests/python/test_c_and_cpp.py holds the installed library to Python's results.
#include <gtest/gtest.h>

#include <cmath>
#include <hornbeam/hornbeam.hpp>
#include <thread>

#include "gpu_copies.h"

namespace {

namespace hb = hornbeam;

static_assert(std::is_convertible_v<std::vector<int>&, hb::Array>);
static_assert(!std::is_convertible_v<std::vector<int>, hb::Array>, "it would dangle");

class PublicApi : public testing::Test {
 protected:
  static constexpr int kRows = 600;
  static constexpr int kColumns = 3;

  PublicApi() {
    for (int row = 0; row < kRows; ++row) {
      for (const int prime : {7, 31, 101}) features_.push_back(row * row % prime);
      labels_.push_back(row * row % 7 + row * row % 31 / 4.0F + row % 2);
    }
  }

  hb::Data view() const {
    auto data = hb::Data::from_dense({features_, kColumns});
    data.set_field("label", labels_);
    return data;
  }

  template <class Number>
  std::span<const Number> on_gpu(const std::vector<Number>& values) {
    copies_.push_back(copy_to_gpu(values.data(), values.size() * sizeof(Number)));
    return {static_cast<const Number*>(copies_.back().get()), values.size()};
  }

  static std::vector<float> values_of(const hb::Result& result) {
    if (!result.on_gpu()) return {result.begin(), result.end()};
    std::vector<float> values(result.size());
    copy_from_gpu(values.data(), result.data(), values.size() * sizeof(float));
    return values;
  }

  std::vector<float> features_;
  std::vector<float> labels_;
  std::vector<std::shared_ptr<const void>> copies_;
};

template <class Call>
void expect_refusal(const std::string& words, const Call& call) {
  try {
    call();
    ADD_FAILURE() << "no error with " << words;
  } catch (const hb::Error& error) {
    EXPECT_EQ(error.status(), HORNBEAM_INVALID_INPUT);
    EXPECT_NE(std::string(error.what()).find(words), std::string::npos) << error.what();
  }
}

TEST_F(PublicApi, FitRefusesWhatItCannotDo) {
  const hb::Data data = view();
  const auto refuses = [&](const char* words, const hb::Parameters& given,
                           const hb::FitOptions& options) {
    expect_refusal(words, [&] { hb::fit(given, data, options); });
  };
  refuses("class_count cannot be 1", {}, {.class_count = 1});
  refuses("all different", {}, {.classes = {"a", "b", "a"}});
  refuses("exactly one list", {}, {.classes = {"a", "b"}, .integer_classes = {1, 2}});
  refuses("for multi:softprob", {}, {.class_count = 3});  // the labels are no class numbers
  refuses("not an objective for 3", {{"objective", "binary:logistic"}}, {.class_count = 3});
  refuses("not an objective for 2", {{"objective", "reg:gamma"}}, {.class_count = 2});
  refuses("num_class is 4", {{"num_class", 4}}, {.class_count = 3});
  refuses("cannot be chosen for dropout", {{"booster", "dart"}, {"rate_drop", 0.1}}, {});
  refuses("refit needs", {}, {.refit = true});
  refuses("number of folds", {}, {.folds = 1});
  refuses("effort", {}, {.effort = -1});
  expect_refusal("rows in memory", [&] { hb::fit({}, data.store(), {.folds = 3}); });
  const hb::Model model = hb::train({}, data, 1);
  EXPECT_TRUE(model.classes().empty());
  expect_refusal("need a classifier", [&] { model.predict(data, {.kind = hb::Kind::kClasses}); });
}

TEST_F(PublicApi, FitReportsOnItsEvaluationSetsAndCanBeCancelled) {
  const hb::Data data = view();
  std::int64_t latest = 0;
  const auto [model, report] =
      hb::fit({{"eval_metric", "mae"}, {"max_depth", 3}}, data,
              {.evaluations = {{"all", &data}},
               .effort = 0.1,
               .models = 2,
               .rounds = 12,
               .progress = [&](const hb::Progress& now) { latest = now.rounds; }});
  EXPECT_EQ(latest, 12);
  EXPECT_EQ(model.rounds(), 12);
  EXPECT_EQ(report.models, 2);
  ASSERT_EQ(report.curves.size(), 1);
  EXPECT_EQ(report.curves[0].data + report.curves[0].metric, "allmae");
  EXPECT_NEAR(report.curves[0].scores.at(11), model.evaluate(data).at(0).value, 1e-5);

  struct Cancelled {};
  const auto cancel = [](const hb::Progress& /*now*/) { throw Cancelled(); };
  EXPECT_THROW(hb::fit({}, data, {.progress = cancel}), Cancelled);
  EXPECT_THROW(hb::cross_validate({}, data, 5, {.progress = cancel}), Cancelled);
}

TEST_F(PublicApi, FitValidatesByGroupOrTimeAndGivesIntervals) {
  const hb::Data data = view();
  std::vector<std::int64_t> groups;
  std::vector<double> times;
  for (int row = 0; row < kRows; ++row) {
    groups.push_back(row % 60);
    times.push_back(row);
  }
  const auto [model, report] = hb::fit({}, data, {.effort = 0.1, .groups = groups, .folds = 3});
  EXPECT_EQ(report.validation, "groups");
  EXPECT_EQ(report.predictions.size(), kRows);
  const std::vector<float> ends = hb::predict_interval(model, data, 0.8);
  ASSERT_EQ(ends.size(), 2 * kRows);
  int covered = 0;
  for (size_t row = 0; row < kRows; ++row)
    covered += ends[2 * row] <= labels_[row] && labels_[row] <= ends[2 * row + 1] ? 1 : 0;
  EXPECT_GT(covered, 0.75 * kRows);
  expect_refusal("coverage", [&] { hb::predict_interval(model, data, 1); });
  expect_refusal("no intervals", [&] { hb::predict_interval(hb::train({}, data, 1), data); });

  const hb::Report by_time = hb::fit({}, data, {.effort = 0.1, .times = times}).report;
  EXPECT_EQ(by_time.validation, "time");
  EXPECT_TRUE(by_time.predictions.empty());
  expect_refusal("599", [&] { hb::fit({}, data, {.times = std::span(times).subspan(1)}); });
}

TEST_F(PublicApi, APlanRepeatsAFitThatHadATimeLimit) {
  const hb::Data data = view();
  const hb::Fit limited = hb::fit({}, data, {.time_limit = 0.01});
  const hb::Report& report = limited.report;
  const hb::Fit again =
      hb::fit(report.parameters, data,
              {.models = report.models, .rounds = report.rounds, .plan = report.plan});
  EXPECT_EQ(values_of(again.model.predict(data)), values_of(limited.model.predict(data)));
}

TEST_F(PublicApi, FitTakesStoredDataAndAModelToTrainFurther) {
  const hb::Data data = view();
  const hb::Fit stored = hb::fit({}, data.store(), {.effort = 0.1, .rounds = 2});
  EXPECT_EQ(stored.report.models, 1);
  const hb::Model further = hb::fit({}, data, {.effort = 0.1, .start = &stored.model}).model;
  EXPECT_GT(further.rounds(), 2);
  EXPECT_LT(further.evaluate(data).at(0).value, stored.model.evaluate(data).at(0).value / 2);
}

TEST_F(PublicApi, CrossValidationTakesAnyDataAndRefusesImpossibleFolds) {
  const hb::Data data = view();
  const hb::Report plain = hb::cross_validate({}, data, 3);
  EXPECT_EQ(plain.curves.at(1).data, "test");
  EXPECT_TRUE(plain.predictions.empty());
  EXPECT_EQ(hb::cross_validate({}, data.store({.max_bin = 256}), 3).curves.at(1).scores,
            plain.curves.at(1).scores);
  for (const int folds : {-1, 1, kRows + 1}) {
    expect_refusal("between 2 and", [&] { hb::cross_validate({}, data, 3, {.folds = folds}); });
  }
  expect_refusal("whole number", [&] { hb::cross_validate({}, data, 3, {.stratified = true}); });
  expect_refusal("must not be negative", [&] { hb::cross_validate({}, data, -1); });
  expect_refusal("finds no score", [&] {
    hb::cross_validate({}, data, 3, {.stopping_rounds = 1, .stopping_metric = "auc"});
  });
}

TEST_F(PublicApi, EveryClassifierGivesProbabilitiesAndClassesForTablesAndRows) {
  for (float& label : labels_) label = label > 7 ? 1 : 0;
  const hb::Data data = view();
  for (const std::string objective :
       {"binary:logistic", "binary:logitraw", "multi:softprob", "multi:softmax"}) {
    const bool is_binary = objective.starts_with("binary");
    const hb::Model model =
        hb::train({{"objective", objective}, {"num_class", is_binary ? 0 : 2}}, data, 3);
    EXPECT_EQ(model.classes(), (std::vector<std::string>{"0", "1"}));
    const hb::Result margins = model.predict(data, {.kind = hb::Kind::kMargins});
    const hb::Result shares = model.predict(data, {.kind = hb::Kind::kProbabilities});
    const hb::Result classes = model.predict(data, {.kind = hb::Kind::kClasses});
    ASSERT_EQ(shares.shape(), (std::vector<std::int64_t>{kRows, 2}));
    std::array<float, 2> room{};
    for (size_t row = 0; row < kRows; ++row) {
      const double odds = is_binary ? margins[row] : margins[2 * row + 1] - margins[2 * row];
      ASSERT_NEAR(shares[2 * row], 1 / (1 + std::exp(odds)), 1e-6) << objective;
      ASSERT_NEAR(shares[2 * row + 1], 1 / (1 + std::exp(-odds)), 1e-6) << objective;
      ASSERT_EQ(classes[row], odds > 0 ? 1 : 0) << objective;
      const auto values = std::span(features_).subspan(row * kColumns, kColumns);
      model.predict_row(values, room, {.kind = hb::Kind::kProbabilities});
      ASSERT_EQ(room, (std::array{shares[2 * row], shares[2 * row + 1]})) << objective;
      ASSERT_EQ(model.predict_row(values, room, {.kind = hb::Kind::kClasses}).back(), classes[row]);
    }
  }
}

TEST_F(PublicApi, CallbacksExceptionsReachTheCaller) {
  struct Mine {};
  const hb::Data data = view();
  const auto fail = [](auto&&...) -> double { throw Mine(); };
  EXPECT_THROW(hb::train({}, data, 1, {.objective = fail}), Mine);
  EXPECT_THROW(hb::train({}, data, 1, {.after_round = fail}), Mine);
  EXPECT_THROW(hb::train({}, data, 1,
                         {.evaluations = {{"all", &data}}, .metric = fail, .metric_name = "mine"}),
               Mine);
  EXPECT_THROW(hb::Data::from_batches([](int64_t) -> std::optional<hb::Data> { throw Mine(); }),
               Mine);
}

TEST_F(PublicApi, ErrorsCarryTheStatusAndTheCause) {
  try {
    hb::Model::load("no such model");
    FAIL();
  } catch (const hb::Error& error) {
    EXPECT_EQ(error.status(), HORNBEAM_FILE_ERROR);
    EXPECT_NE(std::string(error.what()).find("no such model"), std::string::npos);
  }
  EXPECT_THROW(hb::Array(labels_, 7), hb::Error);
  EXPECT_THROW(view().set_names({"a", "b", std::string("c\0d", 3)}), hb::Error);
}

TEST_F(PublicApi, ARoundShowsItsModelAndScoresAndCanBeTheLast) {
  const hb::Data data = view();
  std::string shown;
  const auto after_round = [&](hb::Round& round) {
    EXPECT_EQ(round.model().rounds(), round.number() + 1);
    ASSERT_EQ(round.scores().size(), 1U);
    EXPECT_EQ(round.scores()[0].data + "-" + round.scores()[0].metric, "all-rmse");
    EXPECT_EQ(round.scores()[0].value, round.model().evaluate(data)[0].value);
    shown = round.model().to_bytes();
    if (round.number() == 2) round.stop();
  };
  hb::Model model =
      hb::train({}, data, 9, {.evaluations = {{"all", &data}}, .after_round = after_round});
  EXPECT_EQ(model.rounds(), 3);
  EXPECT_EQ(model.to_bytes(), shown);

  model.set_attribute("note", "");
  EXPECT_EQ(model.attribute("note"), "");
  model.set_attribute("note", std::nullopt);
  EXPECT_EQ(model.attribute("note"), std::nullopt);
}

TEST_F(PublicApi, ShapesKeepTheirAxes) {
  using Shape = std::vector<int64_t>;
  const hb::Model model = hb::train({}, view(), 1);
  const auto none = hb::Data::from_dense({std::span<const float>(), kColumns});
  EXPECT_EQ(model.predict(none).shape(), (Shape{0, 1}));
  EXPECT_EQ(model.predict(view(), {.kind = hb::Kind::kLeaves}).shape(), (Shape{kRows, 1}));
  EXPECT_EQ(model.explain(view()).shape(), (Shape{kRows, 1, kColumns + 1}));
  const hb::Dependence pair = model.partial_dependence(view(), {{0}, {1, {3, 9}}});
  EXPECT_EQ(pair.axes[1].grid, (std::vector<float>{3, 9}));
  EXPECT_EQ(pair.means.shape(), (Shape{std::ssize(pair.axes[0].grid), 2, 1}));
}

TEST_F(PublicApi, ThreadsShareAModel) {
  const hb::Data data = view();
  const hb::Model model = hb::train({}, data, 5);
  const std::vector<float> expected =
      values_of(hb::Model::from_bytes(model.to_bytes()).predict(data));
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int row = 0; row < kRows; ++row) {
        ASSERT_EQ(model.predict_row(std::span(features_).subspan(row * kColumns, kColumns)),
                  expected[row]);
      }
      EXPECT_EQ(values_of(model.predict(data)), expected);
    });
  }
}

TEST_F(PublicApi, TheGpuGivesTheSameResults) {
  if (hb::gpu_count() == 0) GTEST_SKIP() << "no GPU";
  std::vector<int64_t> starts(kRows + 1);
  std::vector<int32_t> numbers(features_.size());
  for (int row = 0; row <= kRows; ++row) starts[row] = row * kColumns;
  for (size_t entry = 0; entry < numbers.size(); ++entry) numbers[entry] = entry % kColumns;
  const hb::Data host = view();
  auto dense = hb::Data::from_dense(hb::Array(on_gpu(features_), kColumns).on_gpu());
  auto sparse = hb::Data::from_sparse(on_gpu(starts), on_gpu(numbers),
                                      hb::Array(on_gpu(features_)).on_gpu(), kColumns);
  dense.set_field("label", hb::Array(on_gpu(labels_)).on_gpu());
  sparse.set_field("label", labels_);
  const hb::Data binned = dense.store({.max_bin = 256});

  const hb::Model on_cpu = hb::train({}, host, 5);
  for (const hb::Data* data : std::vector<const hb::Data*>{&host, &dense, &sparse, &binned}) {
    const hb::Model model = hb::train({{"device", "cuda"}}, *data, 5);
    EXPECT_EQ(model.to_bytes(), on_cpu.to_bytes());
    const hb::Result predictions = model.predict(*data);
    EXPECT_EQ(predictions.on_gpu(), data == &dense || data == &sparse);
    EXPECT_EQ(values_of(predictions), values_of(on_cpu.predict(host)));
    EXPECT_EQ(values_of(model.explain(*data)), values_of(on_cpu.explain(host)));
    EXPECT_EQ(model.predict_row(std::span(features_).first(kColumns)), values_of(predictions)[0]);
  }

  const auto objective = [&](auto margins, auto gradients, auto hessians) {
    for (int row = 0; row < kRows; ++row) {
      gradients[row] = margins[row] - labels_[row];
      hessians[row] = 1;
    }
  };
  EXPECT_EQ(hb::train({{"device", "cuda"}}, dense, 5, {.objective = objective}).to_bytes(),
            hb::train({}, host, 5, {.objective = objective}).to_bytes());
}

}  // namespace
