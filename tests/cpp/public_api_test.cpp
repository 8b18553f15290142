// tests/python/test_c_and_cpp.py holds the installed library to Python's results.
#include <gtest/gtest.h>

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
