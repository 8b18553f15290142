#include <gtest/gtest.h>

#include <algorithm>
#include <barrier>
#include <hornbeam/hornbeam.hpp>
#include <thread>

namespace {

namespace hb = hornbeam;

constexpr int kRanks = 3;
constexpr int kRows = 900;

// Threads post what they have, and read each other's between two barriers.
struct Board {
  std::barrier<> barrier{kRanks};
  std::array<std::span<const std::byte>, kRanks> posts;
};

class ThreadRank : public hb::Communicator {
 public:
  ThreadRank(Board& board, int rank) : board_(board), rank_(rank) {}

  int rank() const override { return rank_; }
  int ranks() const override { return kRanks; }
  void sum(std::span<int64_t> values) override { reduce(values, std::plus()); }
  void max(std::span<int64_t> values) override { reduce(values, std::ranges::max); }

  void gather(std::span<const std::byte> mine, std::span<std::byte> all,
              std::span<const int64_t> /*lengths*/) override {
    board_.posts[rank_] = mine;
    board_.barrier.arrive_and_wait();
    auto next = all.begin();
    for (const auto post : board_.posts) next = std::ranges::copy(post, next).out;
    EXPECT_EQ(next, all.end());
    board_.barrier.arrive_and_wait();
  }

 private:
  void reduce(std::span<int64_t> values, const std::function<int64_t(int64_t, int64_t)>& combine) {
    const size_t count = values.size();
    std::vector<int64_t> all(kRanks * count);
    gather(std::as_bytes(values), std::as_writable_bytes(std::span(all)), {});
    for (size_t i = 0; i < count; ++i) {
      values[i] = all[i];
      for (int rank = 1; rank < kRanks; ++rank)
        values[i] = combine(values[i], all[rank * count + i]);
    }
  }

  Board& board_;
  int rank_;
};

void on_each_rank(const std::function<void(ThreadRank&)>& work) {
  Board board;
  std::array<std::jthread, kRanks> threads;
  for (int rank = 0; rank < kRanks; ++rank) {
    threads[rank] = std::jthread([&, rank] {
      ThreadRank group(board, rank);
      work(group);
    });
  }
}

hb::Data stored_rows(const std::vector<hb::RowRun>& runs, const hb::StoreOptions& options) {
  std::vector<int> features;
  std::vector<int> labels;
  for (const auto& [first, count] : runs) {
    for (int row = first; row < first + count; ++row) {
      features.insert(features.end(), {row * row % 307, row * 7 % 31});
      labels.push_back(row * row % 307 + row * row % 101 > 200);
    }
  }
  auto view = hb::Data::from_dense({features, 2});
  view.set_field("label", labels);
  return view.store(options);
}

// The model, and then its score.
std::string outcome(const std::vector<hb::RowRun>& runs, const hb::StoreOptions& options) {
  const hb::Data data = stored_rows(runs, options);
  const hb::Data check = stored_rows(runs, {.reference = &data, .row_runs = options.row_runs});
  const hb::Model model =
      hb::train({{"objective", "binary:logistic"},
                 {"eval_metric", "auc"},
                 {"subsample", 0.7},
                 {"nthread", 1}},
                data, 6, {.evaluations = {{"check", &check}}, .early_stopping = {.rounds = 2}});
  return model.to_bytes() + hb::Parameter("", model.evaluate(data).front().value).value;
}

TEST(PublicGroup, RanksTrainTheModelOfOneProcess) {
  const std::string alone = outcome({{0, kRows}}, {});
  const std::array<hb::RowRun, kRanks> shares{{{0, 100}, {100, 0}, {100, kRows - 100}}};
  for (const int max_bin : {0, 256}) {
    on_each_rank([&](ThreadRank& group) {
      EXPECT_TRUE(outcome({shares[group.rank()]}, {.max_bin = max_bin, .communicator = &group}) ==
                  alone);
    });
  }
}

TEST(PublicGroup, RanksMayHoldAnyRunsOfTheRows) {
  const std::string alone = outcome({{0, kRows}}, {});
  for (const int max_bin : {0, 256}) {
    on_each_rank([&](ThreadRank& group) {
      const int64_t first = 150 * (kRanks - 1 - group.rank());
      const std::vector<hb::RowRun> runs{{first, 150}, {first + kRows / 2, 150}};
      EXPECT_TRUE(outcome(runs, {.max_bin = max_bin, .communicator = &group, .row_runs = runs}) ==
                  alone);
    });
  }
}

TEST(PublicGroup, SavedSharesAreOpenedInTheirRuns) {
  const hb::Parameters sampled{{"subsample", 0.5}, {"nthread", 1}};
  const std::string alone = hb::train(sampled, stored_rows({{0, kRows}}, {}), 2).to_bytes();
  on_each_rank([&](ThreadRank& group) {
    const std::vector<hb::RowRun> runs{{300 * (kRanks - 1 - group.rank()), 300}};
    const std::string path = testing::TempDir() + "share" + std::to_string(group.rank());
    stored_rows(runs, {}).save(path);
    const auto share = hb::Data::open(path, {.communicator = &group, .row_runs = runs});
    EXPECT_TRUE(hb::train(sampled, share, 2).to_bytes() == alone);
    std::filesystem::remove(path);
  });
}

// The model, its score and its predictions, from some of three columns.
std::string outcome_by_column(int first, int end, const hb::StoreOptions& options) {
  std::vector<int> features;
  std::vector<int> labels;
  for (int row = 0; row < kRows; ++row) {
    const std::array values{row * row % 307, row * 7 % 31, row * row % 101};
    features.insert(features.end(), values.begin() + first, values.begin() + end);
    labels.push_back(values[0] + values[1] + values[2] > 200 ? 1 : 0);
  }
  auto view =
      hb::Data::from_dense({features.data(), first < end ? kRows : 0, end - first, end - first, 1});
  if (first == 0) view.set_field("label", labels);
  const hb::Data data = view.store(options);
  const hb::Data check = view.store({.reference = &data});
  const hb::Model model = hb::train({{"objective", "binary:logistic"}, {"nthread", 1}}, data, 4,
                                    {.evaluations = {{"check", &check}}});
  std::string outcome = model.to_bytes() + hb::Parameter("", model.evaluate(check)[0].value).value;
  for (const float value : model.predict(data)) outcome += hb::Parameter("", value).value;
  return outcome;
}

TEST(PublicGroup, RanksMayHoldColumns) {
  const std::string alone = outcome_by_column(0, 3, {});
  const std::array<int, kRanks + 1> bounds{0, 1, 1, 3};
  for (const int max_bin : {0, 256}) {
    on_each_rank([&](ThreadRank& group) {
      const hb::StoreOptions options{
          .max_bin = max_bin, .communicator = &group, .split_by_column = true};
      EXPECT_TRUE(outcome_by_column(bounds[group.rank()], bounds[group.rank() + 1], options) ==
                  alone);
    });
  }
  EXPECT_THROW(outcome_by_column(0, 3, {.split_by_column = true}), hb::Error);
}

TEST(PublicGroup, RanksEndTogether) {
  on_each_rank([](ThreadRank& group) {
    const hb::Data data = stored_rows({{0, 50}}, {.communicator = &group});
    hb::TrainOptions options{.evaluations = {{"all", &data}}};
    if (group.rank() == 1) options.after_round = [](hb::Round& round) { round.stop(); };
    EXPECT_EQ(hb::train({}, data, 5, options).rounds(), 1);

    options.metric = [&](size_t, auto) { return group.rank(); };
    options.metric_name = "local";
    EXPECT_THROW(hb::train({}, data, 5, options), hb::Error);
    EXPECT_THROW(hb::train({}, stored_rows({{0, 50}}, {}), 5, {options.evaluations}), hb::Error);
  });
}

TEST(PublicGroup, ACommunicatorsExceptionReachesTheCaller) {
  struct Lost {};
  struct Broken : ThreadRank {
    using ThreadRank::ThreadRank;
    void gather(std::span<const std::byte>, std::span<std::byte>,
                std::span<const int64_t>) override {
      throw Lost();
    }
  };
  Board board;
  Broken group(board, 0);
  EXPECT_THROW(hb::train({}, stored_rows({{0, 50}}, {.communicator = &group}), 1), Lost);
}

}  // namespace
