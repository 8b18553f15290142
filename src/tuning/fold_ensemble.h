#pragma once

#include <chrono>
#include <cmath>
#include <functional>
#include <optional>

#include "fit/training_run.h"
#include "tuning/cost_model.h"
#include "tuning/encoding.h"

namespace hornbeam {

// One metric on one watched set after each round. On an evaluation set it is that of the members'
// average; on held-out rows it is the mean of the members' own scores.
struct ScoreCurve {
  int32_t set;
  std::string metric;
  std::vector<double> scores;
};

// On the last watched set, with a plane for each output: each member's if they hold out rows, and
// otherwise only their mean.
using HeldOutMargins = std::vector<std::vector<float>>;

using Clock = std::chrono::steady_clock;

// Models that train side by side, each with a seed and a fold of its own. Each target has its own
// best round, and training stops once all of them are past theirs.
class FoldEnsemble {
 public:
  struct Limits {
    int32_t rounds;
    double work;                      // of all members together
    std::optional<int32_t> patience;  // without it, or with nothing watched, all rounds count
    std::optional<Clock::time_point> deadline{};
    double leaves = HUGE_VAL;  // of all members together
  };

  // A member for each fold. `values_per_row` is for the CostModel. Borrows the options.
  // In a group, every rank is given the same folds and trains on a share of their rows.
  FoldEnsemble(const Params& params, std::vector<FoldMatrices> folds, const LabelScale& scale,
               const FitOptions& options, double values_per_row, const Limits& limits,
               const Environment& environment);

  // Calls `report` on this thread every few rounds.
  void train(const std::function<void()>& report, const RoundCallbacks& callbacks);

  int32_t rounds_trained() const { return run_.rounds_done(); }
  std::vector<int32_t> best_rounds_by_target() const;
  int32_t best_rounds() const;  // the most of those
  bool has_converged() const { return run_.has_stopped_early(); }
  bool ran_out_of_time() const { return ran_out_of_time_; }
  double work() const { return work_; }
  double work_per_member_round() const;
  double leaves_per_member_round() const;

  // The guiding metric and its score after the latest round. Absent if nothing is watched.
  std::optional<std::pair<std::string, double>> latest_score() const;

  // Of a model in which each target has its own number of rounds. The last curve's metric guides.
  std::vector<ScoreCurve> curves(std::span<const int32_t> rounds) const;

  // The share by which the loss at the best round beats the other's, as a mean over the targets.
  double gain_over(const FoldEnsemble& other, size_t kind = Validator::kGuiding) const;

  // The largest share by which a target's best guiding score beats its first.
  double gain_since_first_round() const;

  // For members that hold out a few unlike parts of the data. Where they disagree on whether
  // training has gained at all, this is the rounds that give only the sure part of the gain.
  std::optional<int32_t> rounds_if_in_doubt(int32_t target) const;

  // The most rounds whose loss is at most this share above that after `rounds`.
  int32_t last_round_near(int32_t rounds, int32_t target, double share) const;

  // The first member's on every row of the examples at the best round, a plane for each output.
  std::vector<float> margins();

  size_t size() const { return members_.size(); }
  const FoldMatrices& matrices(size_t member) const { return members_[member].matrices; }

  // After so many rounds for each target.
  HeldOutMargins held_out_margins(std::span<const int32_t> rounds) const;

  // Of those, or of any other margins on the same rows, as Validator::score gives them.
  Scores scores_of(const HeldOutMargins& margins);
  double pacing_loss_of(const HeldOutMargins& margins);

  // The first member's total gain for each of the encoding's columns.
  std::vector<double> gains_by_column() const;

  // Keeps the members' first rounds, and fits their leaves again to all rows.
  void refit_leaves(int32_t rounds);

  // The members' starts, as trees whose sum is their mean. It has no rounds.
  Model average_start() const;

  // The mean of the members' first rounds for each target, as one model, without their starts.
  Model average(std::span<const int32_t> rounds) const;

 private:
  struct Member {
    FoldMatrices matrices;
    CostModel cost;
    std::unique_ptr<Booster> booster;
    std::shared_ptr<Matrix> share{};      // of its training rows, for this rank
    std::vector<Validator> validators{};  // of its held-out rows
    // Of the evaluation sets, by round of the latest step and then by set.
    std::vector<std::vector<std::vector<float>>> margins{};
    std::optional<RowFields> fields{};  // of its training rows, for the caller's objective
    std::vector<double> losses{};       // guiding ones on its held-out rows, by round and target
    size_t counted_trees = 0;           // whose cost is in the work

    int32_t start_rounds() const { return matrices.start ? 1 : 0; }
  };

  TrainingRun start_run(const Params& params, std::vector<FoldMatrices> folds,
                        const LabelScale& scale, double values_per_row);
  template <class Task>
  void for_each_member(const Task& task) const;
  void add_custom_round(Member& member) const;
  std::vector<float> watched_margins(const Member& member, std::span<const int32_t> rounds) const;
  Scores reported_scores(int32_t round) const;
  int32_t best_rounds_of(int32_t target) const;
  Scores score_member(Member& member, int32_t round) const;
  Scores score_average(int32_t round);
  void count_work();
  std::span<const Score> scores_at(int32_t round, size_t set, size_t metric) const;
  double loss(int32_t rounds, int32_t target, size_t kind = Validator::kGuiding) const;

  const FitOptions* options_;
  Limits limits_;
  Environment environment_;  // of one member
  size_t sets_;
  int32_t targets_;
  int side_by_side_ = 1;
  std::vector<Member> members_;
  std::vector<Validator> validators_;  // of the evaluation sets
  std::vector<std::string> metrics_;
  TrainingRun run_;
  double work_ = 0;
  double leaves_ = 0;
  bool ran_out_of_time_ = false;
};

// The margins of the first rounds, a plane for each output. 0 stands for all rounds.
std::vector<float> margin_planes(Booster& booster, Matrix& matrix, int32_t rounds,
                                 const Environment& environment);

}  // namespace hornbeam
