#pragma once

#include <functional>
#include <optional>

#include "api/booster.h"
#include "train/early_stopping.h"
#include "tuning/encoding.h"
#include "tuning/work.h"

namespace hornbeam {

// One metric on one watched set after each round, as the mean over a committee's members.
struct ScoreCurve {
  int32_t set;
  std::string metric;
  std::vector<double> scores;
};

// Models that train side by side, each with a seed and a fold of its own, and stop together.
class Committee {
 public:
  struct Limits {
    int32_t rounds;
    double work;                      // of all members together
    std::optional<int32_t> patience;  // without it, or with nothing watched, all rounds count
  };

  // A member for each fold. `values_per_row` is for the WorkMeter.
  Committee(const Params& params, std::vector<FoldMatrices> folds, double values_per_row,
            const Environment& environment);

  // Calls `report` on this thread every few rounds.
  void train(const Limits& limits, const std::function<void()>& report);

  int32_t rounds_trained() const { return rounds_trained_; }
  int32_t best_rounds() const { return best_rounds_; }
  bool has_converged() const { return state_.stops; }
  double work() const { return work_; }
  double work_per_member_round() const;

  // The last of them guides stopping.
  const std::vector<ScoreCurve>& curves() const { return curves_; }

  // The best of the guiding scores, with the sign that makes lower better.
  double loss() const;

  // The first member's on every row of the examples at the best round, a plane for each output.
  std::vector<float> margins();

  // The mean of the members' first rounds, as one model. It spends the committee.
  Model take_average(int32_t rounds);

 private:
  struct Member {
    FoldMatrices matrices;
    WorkMeter meter;
    std::unique_ptr<Booster> booster;
    std::vector<ScoreCurve> fresh{};  // of the latest few rounds
    double fresh_work = 0;
  };

  void advance(Member& member, int32_t rounds) const;
  void collect(int32_t rounds, const Limits& limits);

  Environment environment_;  // of one member
  int side_by_side_;
  std::vector<Member> members_;
  int32_t rounds_trained_ = 0;
  int32_t best_rounds_ = 0;
  double work_ = 0;
  std::vector<ScoreCurve> curves_;
  StoppingState state_;
};

}  // namespace hornbeam
