#include "tuning/fold_ensemble.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/edits.h"

namespace hornbeam {
namespace {

// Members wait for each other after this many rounds. It is fixed, because it decides where a
// budget ends.
constexpr int32_t kRoundsPerStep = 5;

// The share by which a loss has fallen.
double gain_between(double before, double after) {
  return before == after ? 0 : (before - after) / greater(std::abs(before), 1e-300);
}

// Leaves the output as it is after its first rounds.
void silence_later_rounds(Model& model, int32_t output, int32_t rounds) {
  scale_leaves(model, output, 0, rounds);
  for (size_t number = model.round_starts[rounds]; number < model.trees.size(); ++number) {
    Tree& tree = model.trees[number];
    if (tree.leaf_width == 1 && model.tree_outputs[number] == output) tree = single_leaf({0});
  }
}

}  // namespace

FoldEnsemble::FoldEnsemble(const Params& params, std::vector<FoldMatrices> folds,
                           const LabelScale& scale, double values_per_row, const Limits& limits,
                           const Environment& environment)
    : limits_(limits),
      environment_(environment),
      sets_(folds.front().watched.size()),
      targets_(folds.front().training->content()->fields.floats("label").columns),
      run_(start_run(params, std::move(folds), scale, values_per_row)) {}

TrainingRun FoldEnsemble::start_run(const Params& params, std::vector<FoldMatrices> folds,
                                    const LabelScale& scale, double values_per_row) {
  const int threads = Threads(environment_.threads).count();
  RunOptions options{.rounds_per_step = kRoundsPerStep};
  options.side_by_side = lesser<int>(threads, folds.size());
  if (limits_.patience && sets_ > 0) {
    options.stopping = {.rule = {*limits_.patience, std::nullopt, 0}, .targets = targets_};
  }
  environment_.threads = threads / options.side_by_side;
  std::vector<RunMember> in_run;
  members_.reserve(folds.size());
  for (FoldMatrices& fold : folds) {
    Params own = params;
    own.nthread = 0;
    own.seed = RandomKey(params.seed, Draw::kModelSeeds).child(std::ssize(members_)).bits();
    const int64_t rows = fold.training->content()->fields.rows();
    const CostModel cost(*fold.training->binning(), rows, values_per_row);
    Member& member = members_.emplace_back(
        Member{std::move(fold), cost, std::make_unique<Booster>(own, Model())});
    member.margins.assign(kRoundsPerStep, std::vector<std::vector<float>>(sets_));
    in_run.push_back({member.booster.get(), member.matrices.training.get()});
    const bool holds_out = member.matrices.training != member.matrices.whole;
    if (!holds_out && members_.size() > 1) continue;
    for (const auto& labels : member.matrices.labels) {
      metrics_ =
          (holds_out ? member.validators : validators_)
              .emplace_back(*labels, scale, params, holds_out ? environment_.threads : threads)
              .metrics();
    }
  }
  return {std::move(in_run), std::move(options), environment_};
}

void FoldEnsemble::train(const std::function<void()>& report) {
  run_.train(limits_.rounds,
             {.score_member = [&](size_t member,
                                  int32_t round) { return score_member(members_[member], round); },
              .score_together = [&](int32_t round) { return score_average(round); },
              .after_step =
                  [&](int32_t /*round*/, const Scores& /*scores*/) {
                    count_work();
                    report();
                    return work_ >= limits_.work;
                  }});
}

// Scores the member's held-out rows, or keeps its margins on the evaluation sets.
Scores FoldEnsemble::score_member(Member& member, int32_t round) const {
  Scores scores;
  for (size_t set = 0; set < sets_; ++set) {
    std::vector<float> margins =
        member.booster->current_margins(*member.matrices.watched[set], environment_);
    if (member.validators.empty()) {
      member.margins[round % kRoundsPerStep][set] = std::move(margins);
    } else {
      std::ranges::move(member.validators[set].score(margins), back_inserter(scores));
    }
  }
  return scores;
}

Scores FoldEnsemble::score_average(int32_t round) {
  Scores scores;
  for (size_t set = 0; set < validators_.size(); ++set) {
    std::vector<float> mean;
    for (Member& member : members_) {
      std::vector<float> own = std::move(member.margins[round % kRoundsPerStep][set]);
      if (!mean.empty()) std::ranges::transform(mean, own, own.begin(), std::plus());
      mean = std::move(own);
    }
    for (float& sum : mean) sum /= static_cast<float>(members_.size());
    std::ranges::move(validators_[set].score(mean), back_inserter(scores));
  }
  return scores;
}

void FoldEnsemble::count_work() {
  for (Member& member : members_) {
    member.booster->inspect([&](const Model& model) {
      double own = 0;
      while (member.counted_trees < model.trees.size())
        own += member.cost.of(model.trees[member.counted_trees++]);
      work_ += own;
    });
  }
}

// One for each target. The guiding scores come after the last metric's.
std::span<const Score> FoldEnsemble::scores_at(int32_t round, size_t set, size_t metric) const {
  const size_t first = (set * (metrics_.size() + 1) + metric) * targets_;
  return std::span(run_.history()[round]).subspan(first, targets_);
}

std::vector<int32_t> FoldEnsemble::best_rounds_by_target() const {
  std::vector<int32_t> rounds(targets_);
  for (int32_t target = 0; target < targets_; ++target) rounds[target] = run_.best_rounds(target);
  return rounds;
}

int32_t FoldEnsemble::best_rounds() const { return std::ranges::max(best_rounds_by_target()); }

double FoldEnsemble::work_per_member_round() const {
  return work_ / static_cast<double>(rounds_trained() * members_.size());
}

std::optional<std::pair<std::string, double>> FoldEnsemble::latest_score() const {
  if (sets_ == 0) return std::nullopt;
  return std::pair(metrics_.back(),
                   over_targets(scores_at(rounds_trained() - 1, sets_ - 1, metrics_.size() - 1)));
}

std::vector<ScoreCurve> FoldEnsemble::curves(std::span<const int32_t> rounds) const {
  std::vector<ScoreCurve> curves;
  Scores scores(targets_);
  for (size_t set = 0; set < sets_; ++set) {
    for (size_t metric = 0; metric < metrics_.size(); ++metric) {
      ScoreCurve& curve =
          curves.emplace_back(ScoreCurve{static_cast<int32_t>(set), metrics_[metric]});
      for (int32_t round = 0, end = std::ranges::max(rounds); round < end; ++round) {
        for (int32_t target = 0; target < targets_; ++target) {
          if (round < rounds[target]) scores[target] = scores_at(round, set, metric)[target];
        }
        curve.scores.push_back(over_targets(scores));
      }
    }
  }
  return curves;
}

// The guiding score, with the sign that makes lower better.
double FoldEnsemble::loss(int32_t rounds, int32_t target) const {
  const double score = scores_at(rounds - 1, sets_ - 1, metrics_.size())[target].value;
  return higher_is_better(metrics_.back()) ? -score : score;
}

double FoldEnsemble::gain_over(const FoldEnsemble& other) const {
  double sum = 0;
  for (int32_t target = 0; target < targets_; ++target) {
    sum += gain_between(other.loss(other.run_.best_rounds(target), target),
                        loss(run_.best_rounds(target), target));
  }
  return sum / targets_;
}

double FoldEnsemble::gain_since_first_round() const {
  double most = 0;
  for (int32_t target = 0; target < targets_; ++target) {
    most = greater(most, gain_between(loss(1, target), loss(run_.best_rounds(target), target)));
  }
  return most;
}

std::vector<float> FoldEnsemble::margins() {
  const Member& member = members_.front();
  return margin_planes(*member.booster, *member.matrices.whole, best_rounds(), environment_);
}

// A round holds, for each output in turn, that round's trees of every member: a boosted forest.
Model FoldEnsemble::take_average(std::span<const int32_t> rounds) {
  std::vector<Model> models(members_.size());
  for (size_t number = 0; number < models.size(); ++number) {
    std::exchange(members_[number].booster, nullptr)->inspect([&](const Model& model) {
      models[number] = model;
    });
  }
  Model average = slice_rounds(models.front(), 0, 1, 1);
  const int32_t parallel = average.num_parallel_tree;
  average.num_parallel_tree *= static_cast<int32_t>(models.size());
  average.trees.clear();
  average.tree_outputs.clear();
  average.round_starts = {0};
  const std::vector<int32_t>& starts = models.front().round_starts;
  for (int32_t round = 0, end = std::ranges::max(rounds); round < end; ++round) {
    for (int32_t first = starts[round]; first < starts[round + 1]; first += parallel) {
      for (Model& model : models) {
        for (int32_t tree = first; tree < first + parallel; ++tree) {
          average.trees.push_back(std::move(model.trees[tree]));
          average.tree_outputs.push_back(model.tree_outputs[tree]);
        }
      }
    }
    average.round_starts.push_back(static_cast<int32_t>(average.trees.size()));
  }
  for (int32_t output = 0; output < average.outputs(); ++output) {
    scale_leaves(average, output, 1 / static_cast<float>(models.size()));
    silence_later_rounds(average, output, rounds[output % rounds.size()]);
  }
  return average;
}

std::vector<float> margin_planes(Booster& booster, Matrix& matrix, int32_t rounds,
                                 const Environment& environment) {
  const Prediction prediction = booster.predict(
      matrix, {.kind = Predicted::kMargins, .end_round = rounds, .strict_shape = true},
      environment);
  const int64_t rows = prediction.shape[0];
  const int64_t outputs = prediction.shape[1];
  const std::vector<float> by_row = prediction.values.to_host(0, rows * outputs);
  std::vector<float> planes(by_row.size());
  for (int64_t i = 0; i < rows * outputs; ++i) planes[i % outputs * rows + i / outputs] = by_row[i];
  return planes;
}

}  // namespace hornbeam
