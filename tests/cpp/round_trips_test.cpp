#include <chrono>
#include <thread>

#include "backends.h"
#include "comm/exchange.h"
#include "fit/training_run.h"
#include "random_table.h"
#include "ranks.h"

namespace hornbeam {
namespace {

// Counts its steps, and makes each take 3 ms or more.
class SlowNetwork final : public Exchange {
 public:
  SlowNetwork(Exchange& inner, int64_t& steps)
      : Exchange(inner.rank(), inner.size()), inner_(inner), steps_(steps) {}

  std::byte* outbox() override { return inner_.outbox(); }

  std::vector<Message> step(std::span<const Message> to_each) override {
    ++steps_;
    std::this_thread::sleep_for(std::chrono::milliseconds(3));
    return inner_.step(to_each);
  }

 private:
  Exchange& inner_;
  int64_t& steps_;
};

class RoundTripsTest : public OnEveryBackend {
 protected:
  struct Outcome {
    std::string model;
    int64_t steps_of_last_round = 0;
  };

  // Three rounds with a metric, on this rank's part of the rows.
  Outcome train(Communicator& group, const RandomTable& data, std::vector<Setting> settings) const {
    int64_t steps = 0;
    Environment environment{.threads = 2};
    if (group.size() > 1) {
      environment.group = group_over(std::make_unique<SlowNetwork>(*group.exchange(), steps));
    }
    const int64_t first = data.rows * group.rank() / group.size();
    const int64_t end = data.rows * (group.rank() + 1) / group.size();
    const RandomTable labels(data.rows, 1, 2);
    const Table own_labels = cut_at(labels.dense(), {first, end});
    const auto matrix =
        Matrix::copy_of(cut_at(data.dense(), {first, end}), {{"label", &own_labels}}, environment);
    Booster booster;
    settings.push_back({"device", GetParam() == "cuda" ? "cuda" : "cpu"});
    booster.set_params(settings);
    Outcome outcome;
    const RunHooks hooks{.before_step = [](int32_t) { return false; },
                         .after_step =
                             [&](int32_t, const Scores&) {
                               outcome.steps_of_last_round = std::exchange(steps, 0);
                               return false;
                             }};
    TrainingRun({{&booster, matrix.get(), {{"all", matrix.get()}}}}, {}, environment)
        .train(3, hooks);
    outcome.model = booster.write_model(ModelFormat::kUbjson);
    return outcome;
  }

  int64_t steps_on_three_ranks(const RandomTable& data,
                               const std::vector<Setting>& settings) const {
    const std::string alone = train(single_process(), data, settings).model;
    const std::vector<Outcome> outcomes =
        run_ranks(3, [&](Communicator& group) { return train(group, data, settings); });
    for (const Outcome& outcome : outcomes) EXPECT_TRUE(outcome.model == alone);
    return outcomes.front().steps_of_last_round;
  }
};

// The others are for stopping, for the scale of the gradients, and for the metric.
constexpr int64_t kStepsBesideLevels = 3;

TEST_P(RoundTripsTest, ASmallLevelTakesOneStep) {
  EXPECT_EQ(steps_on_three_ranks({1500, 13, 1}, {{"max_depth", "4"}}), kStepsBesideLevels + 4);
}

TEST_P(RoundTripsTest, LargerLevelsFollowTheSmallOnesInTwoSteps) {
  for (const char* policy : {"depthwise", "symmetric"}) {
    const int64_t steps =
        steps_on_three_ranks({600, 200, 1, 120}, {{"max_depth", "6"}, {"grow_policy", policy}});
    EXPECT_LT(steps, kStepsBesideLevels + int64_t{2} * 6);
  }
}

HB_ON_EVERY_BACKEND(RoundTripsTest);

}  // namespace
}  // namespace hornbeam
