#include "tuning/fold_ensemble.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/leaf_edits.h"
#include "model/slice.h"

namespace hornbeam {
namespace {

// Members meet after this many rounds. It is fixed, because it decides where a budget ends.
constexpr int32_t kRoundsPerStep = 5;

// The mean, item by item, of the list that `of` gives for each member.
template <class Members, class Of>
auto mean_over(const Members& members, const Of& of) {
  auto mean = of(members.front());
  for (const auto& member : std::span(members).subspan(1)) {
    std::ranges::transform(mean, of(member), mean.begin(), std::plus());
  }
  for (auto& sum : mean) sum /= static_cast<float>(members.size());
  return mean;
}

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

FoldEnsemble::FoldEnsemble(const Params& params, std::vector<FoldMatrices> folds, const LabelScale& scale,
                     double values_per_row, const Environment& environment)
    : environment_(environment),
      history_(folds.front().watched.size()),
      targets_(folds.front().training->content()->fields.floats("label").columns) {
  const int threads = Threads(environment.threads).count();
  side_by_side_ = params.device.is_cuda() ? 1 : lesser(threads, static_cast<int>(folds.size()));
  environment_.threads = threads / side_by_side_;
  members_.reserve(folds.size());
  for (FoldMatrices& fold : folds) {
    Params own = params;
    own.nthread = 0;
    own.seed = RandomKey(params.seed, Draw::kModelSeeds).child(std::ssize(members_)).bits();
    const int64_t rows = fold.training->content()->fields.rows();
    const CostModel cost(*fold.training->binning(), rows, values_per_row);
    Member& member = members_.emplace_back(
        Member{std::move(fold), cost, std::make_unique<Booster>(own, Model())});
    const bool holds_out = member.matrices.training != member.matrices.whole;
    if (!holds_out && members_.size() > 1) continue;
    for (const auto& labels : member.matrices.labels) {
      metrics_ =
          (holds_out ? member.validators : validators_)
              .emplace_back(*labels, scale, params, holds_out ? environment_.threads : threads)
              .metrics();
    }
  }
}

void FoldEnsemble::train(const Limits& limits, const std::function<void()>& report) {
  while (rounds_trained_ < limits.rounds && work_ < limits.work && !has_converged()) {
    const int32_t rounds = lesser(kRoundsPerStep, limits.rounds - rounds_trained_);
    Threads(side_by_side_).run(std::ssize(members_), [&](int64_t number, int) {
      advance(members_[number], rounds);
    });
    for (const Member& member : members_) work_ += member.fresh_work;
    for (int32_t round = 0; round < rounds; ++round) {
      for (size_t set = 0; set < history_.size(); ++set)
        history_[set].push_back(scores_of(round, set));
      judge(rounds_trained_++, history_.empty() ? 0 : limits.patience.value_or(0));
    }
    report();
  }
}

void FoldEnsemble::advance(Member& member, int32_t rounds) const {
  member.fresh.assign(rounds, {});
  for (Round& round : member.fresh) {
    member.booster->update(*member.matrices.training, environment_);
    for (const auto& watched : member.matrices.watched) {
      std::vector<float> margins = member.booster->current_margins(*watched, environment_);
      if (member.validators.empty()) {
        round.margins.push_back(std::move(margins));
      } else {
        round.scores.push_back(member.validators[round.scores.size()].score(margins));
      }
    }
  }
  member.fresh_work = 0;
  member.booster->inspect([&](const Model& model) {
    for (const Tree& tree : std::span(model.trees).subspan(model.round_starts[rounds_trained_])) {
      member.fresh_work += member.cost.of(tree);
    }
  });
}

TargetScores FoldEnsemble::scores_of(int32_t fresh_round, size_t set) {
  const auto round_of = [&](const Member& member) -> const Round& {
    return member.fresh[fresh_round];
  };
  if (!validators_.empty()) {
    return validators_[set].score(mean_over(members_, [&](const Member& member) -> const auto& {
      return round_of(member).margins[set];
    }));
  }
  return {mean_over(members_,
                    [&](const Member& member) { return round_of(member).scores[set].reported; }),
          mean_over(members_,
                    [&](const Member& member) { return round_of(member).scores[set].guiding; })};
}

// With a patience of 0, every round counts as the best.
void FoldEnsemble::judge(int32_t round, int32_t patience) {
  for (size_t number = 0; number < targets_.size(); ++number) {
    Target& target = targets_[number];
    if (target.state.stops) continue;
    if (patience > 0) {
      const double score = history_.back()[round].guiding[number];
      target.state = StoppingRule(patience, std::nullopt, 0)
                         .after(target.state, {"the held-out rows", metrics_.back(), round, score});
    }
    if (target.state.rounds_since_best == 0) target.best_rounds = round + 1;
  }
}

std::vector<int32_t> FoldEnsemble::best_rounds_by_target() const {
  std::vector<int32_t> rounds(targets_.size());
  std::ranges::transform(targets_, rounds.begin(), &Target::best_rounds);
  return rounds;
}

int32_t FoldEnsemble::best_rounds() const { return std::ranges::max(best_rounds_by_target()); }

bool FoldEnsemble::has_converged() const {
  return std::ranges::all_of(targets_, [](const Target& target) { return target.state.stops; });
}

double FoldEnsemble::work_per_member_round() const {
  return work_ / static_cast<double>(rounds_trained_ * members_.size());
}

std::optional<std::pair<std::string, double>> FoldEnsemble::latest_score() const {
  if (history_.empty()) return std::nullopt;
  const std::span<const double> scores = history_.back().back().of_metric(metrics_.size() - 1);
  return std::pair(metrics_.back(), over_targets(metrics_.back(), scores));
}

std::vector<ScoreCurve> FoldEnsemble::curves(std::span<const int32_t> rounds) const {
  std::vector<ScoreCurve> curves;
  std::vector<double> scores(targets_.size());
  for (int32_t set = 0; set < std::ssize(history_); ++set) {
    for (size_t metric = 0; metric < metrics_.size(); ++metric) {
      ScoreCurve& curve = curves.emplace_back(ScoreCurve{set, metrics_[metric]});
      for (int32_t round = 0, end = std::ranges::max(rounds); round < end; ++round) {
        for (size_t target = 0; target < scores.size(); ++target) {
          if (round < rounds[target])
            scores[target] = history_[set][round].of_metric(metric)[target];
        }
        curve.scores.push_back(over_targets(curve.metric, scores));
      }
    }
  }
  return curves;
}

// The guiding score, with the sign that makes lower better.
double FoldEnsemble::loss(int32_t rounds, size_t target) const {
  const double score = history_.back()[rounds - 1].guiding[target];
  return higher_is_better(metrics_.back()) ? -score : score;
}

double FoldEnsemble::gain_over(const FoldEnsemble& other) const {
  double sum = 0;
  for (size_t target = 0; target < targets_.size(); ++target) {
    sum += gain_between(other.loss(other.targets_[target].best_rounds, target),
                        loss(targets_[target].best_rounds, target));
  }
  return sum / static_cast<double>(targets_.size());
}

double FoldEnsemble::gain_since_first_round() const {
  double most = 0;
  for (size_t target = 0; target < targets_.size(); ++target) {
    most = greater(most, gain_between(loss(1, target), loss(targets_[target].best_rounds, target)));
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
