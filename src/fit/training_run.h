#pragma once

#include <functional>
#include <span>

#include "booster/booster.h"
#include "fit/early_stopping.h"

namespace hornbeam {

// A model of a run, with its data. All are borrowed.
struct RunMember {
  Booster* booster;
  Matrix* training;
  std::vector<std::pair<std::string, Matrix*>> evaluation_sets{};  // by name
};

// Watches the last score of a round that has these names. With several `targets` it watches so
// many last scores, each by itself, and stops once all have stopped improving.
struct EarlyStopping {
  StoppingRule rule;
  std::optional<std::string> data{};
  std::optional<std::string> metric{};
  int32_t targets = 1;
};

struct RunOptions {
  std::optional<EarlyStopping> stopping{};
  int32_t rounds_per_step = 1;  // which each member trains without waiting for the others
  // How many members train at once, each with the environment's threads. They must be on one
  // device, and their hooks must allow it.
  int side_by_side = 1;
};

// For members with the engine's own objective and metrics. A GPU is shared by as many as there are
// threads to queue their work, unless they must take turns for memory or for a group's messages.
int members_at_once(std::span<const RunMember> members, const Environment& environment);

// All are optional. Rounds count from 0 within the run. The hooks that take a member run on its
// thread, and the others on the caller's.
struct RunHooks {
  std::function<bool(int32_t round)> before_step{};  // true stops the run
  std::function<void(size_t member)> add_round{};    // in place of the objective's own gradients
  // Scores that follow those of the built-in metrics: a member's own, then those of all together.
  std::function<Scores(size_t member, int32_t round)> score_member{};
  std::function<Scores(int32_t round)> score_together{};
  std::function<bool(int32_t round, const Scores& scores)> after_step{};  // true stops the run
};

// Trains one or several models in step, scores them after each round, and stops them early. In a
// group of workers its calls are collective, and all ranks stop when any of them asks to.
class TrainingRun {
 public:
  TrainingRun(std::vector<RunMember> members, RunOptions options, Environment environment);

  // To resume a run, give members that have done its first rounds, and its history as `saved`.
  // Early stopping and the step hooks then go through those rounds again, without any training.
  void train(int32_t rounds, const RunHooks& hooks, std::span<const Scores> saved = {});

  // The scores of the models as they are now.
  Scores evaluate(const RunHooks& hooks) const;

  const std::vector<Scores>& history() const { return history_; }  // by round
  int32_t rounds_done() const { return static_cast<int32_t>(history_.size()); }
  bool has_stopped_early() const;

  // This run's rounds up to the target's best, which without early stopping is the latest.
  int32_t best_rounds(int32_t target = 0) const;

  // A member's model up to the best round.
  std::unique_ptr<Booster> best_model(size_t member) const;

 private:
  struct Target {
    StoppingState state;
    int32_t best_rounds = 0;
  };

  std::vector<Scores> advance(int32_t rounds, const RunHooks& hooks) const;
  Scores score(size_t member, int32_t round, const RunHooks& hooks) const;
  void judge(const EarlyStopping& stopping);
  bool any_rank(bool stops) const { return environment_.communicator().max_of(stops ? 1 : 0) != 0; }

  std::vector<RunMember> members_;
  RunOptions options_;
  Environment environment_;
  std::vector<Scores> history_;
  std::vector<Target> targets_;
  int32_t earlier_rounds_ = 0;  // of the models, from before this run
};

}  // namespace hornbeam
