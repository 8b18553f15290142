#include "tuning/fold_ensemble.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/number_text.h"
#include "matrix/matrix_export.h"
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

// How much of the mean of the folds' gains is beyond chance, as in the estimator of James and
// Stein.
double sure_share_of(std::span<const double> gains) {
  constexpr double kSureErrors = 4;
  constexpr double kChanceErrors = 2;  // the best of many rounds and trials gains this much by luck
  const auto count = static_cast<double>(gains.size());
  const double mean = std::accumulate(gains.begin(), gains.end(), 0.0) / count;
  double squares = 0;
  for (const double gain : gains) squares += (gain - mean) * (gain - mean);
  // The members share most of their rows, which Nadeau and Bengio's second term allows for.
  const double error = std::sqrt(squares / (count - 1) * (1 / count + 1 / (count - 1)));
  if (!(mean < kSureErrors * error)) return 1;
  const double chance = kChanceErrors * error;
  return mean > chance ? 1 - chance * chance / (mean * mean) : 0;
}

// Leaves the output as it is after its first rounds.
void silence_later_rounds(Model& model, int32_t output, int32_t rounds) {
  scale_leaves(model, output, 0, rounds);
  for (size_t number = model.round_starts[rounds]; number < model.trees.size(); ++number) {
    Tree& tree = model.trees[number];
    if (tree.leaf_width == 1 && model.tree_outputs[number] == output) tree = single_leaf({0});
  }
}

std::shared_ptr<Matrix> own_share(const std::shared_ptr<Matrix>& all,
                                  const Environment& environment) {
  const Communicator& group = environment.communicator();
  if (group.size() == 1) return all;
  const int64_t rows = all->content()->fields.rows();
  const int64_t first = rows * group.rank() / group.size();
  std::vector<int64_t> own(rows * (group.rank() + 1) / group.size() - first);
  std::iota(own.begin(), own.end(), first);
  return slice_rows(*all->content(), own, environment);
}

}  // namespace

FoldEnsemble::FoldEnsemble(const Params& params, std::vector<FoldMatrices> folds,
                           const LabelScale& scale, const FitOptions& options,
                           double values_per_row, const Limits& limits,
                           const Environment& environment)
    : options_(&options),
      limits_(limits),
      environment_(environment),
      sets_(folds.front().watched.size()),
      targets_(folds.front().training->content()->fields.floats("label").columns),
      run_(start_run(params, std::move(folds), scale, values_per_row)) {}

TrainingRun FoldEnsemble::start_run(const Params& params, std::vector<FoldMatrices> folds,
                                    const LabelScale& scale, double values_per_row) {
  const int threads = Threads(environment_.threads).count();
  RunOptions options{.rounds_per_step = options_->callbacks ? 1 : kRoundsPerStep};
  options.side_by_side =
      options_->calls_back() || environment_.group ? 1 : lesser<int>(threads, folds.size());
  if (limits_.patience && sets_ > 0) {
    options.stopping = {.rule = {*limits_.patience, false, 0},
                        .targets = static_cast<int32_t>(Validator::kLosses) * targets_};
  }
  side_by_side_ = options.side_by_side;
  environment_.threads = threads / options.side_by_side;
  std::vector<RunMember> in_run;
  members_.reserve(folds.size());
  for (FoldMatrices& fold : folds) {
    Params own = params;
    own.nthread = 0;
    own.seed = RandomKey(params.seed, Draw::kModelSeeds).child(std::ssize(members_)).bits();
    const int64_t rows = fold.training->content()->fields.rows();
    const CostModel cost(*fold.training->binning(), rows, values_per_row);
    auto booster = std::make_unique<Booster>(own, fold.start ? *fold.start : Model());
    Member& member = members_.emplace_back(Member{std::move(fold), cost, std::move(booster)});
    if (member.matrices.start) member.counted_trees = member.matrices.start->trees.size();
    member.margins.assign(kRoundsPerStep, std::vector<std::vector<float>>(sets_));
    member.share = own_share(member.matrices.training, environment_);
    in_run.push_back({member.booster.get(), member.share.get()});
    const bool holds_out = member.matrices.training != member.matrices.whole;
    if (!holds_out && members_.size() > 1) continue;
    for (const auto& labels : member.matrices.labels) {
      metrics_ = (holds_out ? member.validators : validators_)
                     .emplace_back(*labels, scale, params, *options_,
                                   holds_out ? environment_.threads : threads)
                     .metrics();
    }
  }
  return {std::move(in_run), std::move(options), environment_};
}

void FoldEnsemble::train(const std::function<void()>& report, const RoundCallbacks& callbacks) {
  RunHooks hooks{
      .score_member = [&](size_t member,
                          int32_t round) { return score_member(members_[member], round); },
      .score_together = [&](int32_t round) { return score_average(round); },
      .after_step =
          [&](int32_t round, const Scores& /*scores*/) {
            count_work();
            report();
            ran_out_of_time_ = limits_.deadline && Clock::now() >= *limits_.deadline;
            return (callbacks.after && callbacks.after(round, reported_scores(round))) ||
                   work_ >= limits_.work || leaves_ >= limits_.leaves || ran_out_of_time_;
          }};
  if (options_->objective)
    hooks.add_round = [&](size_t member) { add_custom_round(members_[member]); };
  if (callbacks.before) {
    hooks.before_step = [&](int32_t round) {
      std::optional<float> rate;
      if (callbacks.before(round, rate)) return true;
      for (const Member& member : members_) {
        if (rate)
          member.booster->set_params(std::array{Setting{"learning_rate", shortest_text(*rate)}});
      }
      return false;
    };
  }
  run_.train(limits_.rounds, hooks);
  environment_.group = nullptr;  // every rank does the rest for all rows
  if (rounds_trained() == 0) throw InputError("a callback stopped training before its first round");
}

void FoldEnsemble::add_custom_round(Member& member) const {
  Matrix& training = *member.matrices.training;
  if (!member.fields) {
    member.fields = training.content()->fields.on(host_memory());
    member.booster->take_shape_of(training, environment_);
  }
  const std::vector<float> margins = member.booster->current_margins(training, environment_);
  std::vector<GradientPair> pairs(margins.size());
  options_->objective(*member.fields, margins, pairs);
  const int64_t rows = member.fields->rows;
  const auto outputs = static_cast<int32_t>(std::ssize(pairs) / rows);
  const auto table_of = [&](const float* first) {
    return Table{{outputs},
                 {dense_batch(host_memory(), {first, sizeof(GradientPair)}, rows, outputs,
                              rows * int64_t{sizeof(GradientPair)}, missing_value())}};
  };
  member.booster->boost(training, table_of(&pairs[0].gradient), table_of(&pairs[0].hessian),
                        environment_);
}

Scores FoldEnsemble::reported_scores(int32_t round) const {
  Scores scores;
  for (size_t set = 0; set < sets_; ++set) {
    for (size_t metric = 0; metric < metrics_.size(); ++metric) {
      scores.push_back(
          {std::to_string(set), metrics_[metric], over_targets(scores_at(round, set, metric))});
    }
  }
  return scores;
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
      for (const Score& score : std::span(scores).last(targets_))
        member.losses.push_back(score.value);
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
      for (const Tree& tree : std::span(model.trees).subspan(member.counted_trees)) {
        own += member.cost.of(tree);
        leaves_ += static_cast<double>(tree.leaf_values.size() + 1) / 2;
      }
      member.counted_trees = model.trees.size();
      work_ += own;
    });
  }
}

// One for each target. The validator's losses count as further metrics.
std::span<const Score> FoldEnsemble::scores_at(int32_t round, size_t set, size_t metric) const {
  const size_t first = (set * (metrics_.size() + Validator::kLosses) + metric) * targets_;
  return std::span(run_.history()[round]).subspan(first, targets_);
}

int32_t FoldEnsemble::best_rounds_of(int32_t target) const {
  if (!limits_.patience || sets_ == 0) return rounds_trained();
  const auto losses = [&](int32_t rounds) {
    return std::pair(loss(rounds, target), loss(rounds, target, Validator::kPacing));
  };
  int32_t best = 1;
  // Rounds beyond the user's patience were trained only to fill a step, or for other targets.
  const int32_t patience = options_->patience.value_or(INT32_MAX);
  for (int32_t rounds = 2; rounds <= rounds_trained() && rounds - best <= patience; ++rounds) {
    if (losses(rounds) < losses(best)) best = rounds;
  }
  return best;
}

std::vector<int32_t> FoldEnsemble::best_rounds_by_target() const {
  std::vector<int32_t> rounds(targets_);
  for (int32_t target = 0; target < targets_; ++target) rounds[target] = best_rounds_of(target);
  return rounds;
}

int32_t FoldEnsemble::best_rounds() const { return std::ranges::max(best_rounds_by_target()); }

double FoldEnsemble::work_per_member_round() const {
  return work_ / static_cast<double>(rounds_trained() * members_.size());
}

double FoldEnsemble::leaves_per_member_round() const {
  return leaves_ / static_cast<double>(rounds_trained() * members_.size());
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

double FoldEnsemble::loss(int32_t rounds, int32_t target, size_t kind) const {
  return scores_at(rounds - 1, sets_ - 1, metrics_.size() + kind)[target].value;
}

double FoldEnsemble::gain_over(const FoldEnsemble& other, size_t kind) const {
  double sum = 0;
  for (int32_t target = 0; target < targets_; ++target) {
    sum += gain_between(other.loss(other.best_rounds_of(target), target, kind),
                        loss(best_rounds_of(target), target, kind));
  }
  return sum / targets_;
}

double FoldEnsemble::gain_since_first_round() const {
  double most = 0;
  for (int32_t target = 0; target < targets_; ++target) {
    most = greater(most, gain_between(loss(1, target), loss(best_rounds_of(target), target)));
  }
  return most;
}

// Folds may differ in the size of their losses, as counts do, or in the share that can be gained.
// The gain is as sure as the better of the two views shows.
std::optional<int32_t> FoldEnsemble::rounds_if_in_doubt(int32_t target) const {
  if (members_.size() < 3 || members_.front().losses.empty()) return std::nullopt;
  const int32_t best = best_rounds_of(target);
  std::vector<double> amounts;
  std::vector<double> shares;
  for (const Member& member : members_) {
    const double first = member.losses[target];
    const double last = member.losses[(best - 1) * targets_ + target];
    amounts.push_back(first - last);
    shares.push_back(gain_between(first, last));
  }
  const double share = greater(sure_share_of(amounts), sure_share_of(shares));
  if (share == 1) return std::nullopt;
  const double sure = share * (loss(1, target) - loss(best, target));
  int32_t rounds = 1;
  while (rounds < best && loss(1, target) - loss(rounds, target) < sure) ++rounds;
  return rounds;
}

int32_t FoldEnsemble::last_round_near(int32_t rounds, int32_t target, double share) const {
  int32_t last = rounds_trained();
  while (last > rounds && gain_between(loss(rounds, target), loss(last, target)) < -share) --last;
  return last;
}

std::vector<float> FoldEnsemble::margins() {
  const Member& member = members_.front();
  return margin_planes(*member.booster, *member.matrices.whole,
                       member.start_rounds() + best_rounds(), environment_);
}

std::vector<float> FoldEnsemble::watched_margins(const Member& member,
                                                 std::span<const int32_t> rounds) const {
  std::vector<float> margins;
  for (size_t target = 0; target < rounds.size(); ++target) {
    const std::vector<float> all =
        margin_planes(*member.booster, *member.matrices.watched.back(),
                      member.start_rounds() + rounds[target], environment_);
    const auto length = static_cast<int64_t>(all.size() / rounds.size());
    std::copy_n(all.begin() + std::ssize(margins), length, back_inserter(margins));
  }
  return margins;
}

template <class Task>
void FoldEnsemble::for_each_member(const Task& task) const {
  memory_of(members_.front().booster->params().device)
      .run_side_by_side(side_by_side_, std::ssize(members_),
                        [&](int64_t member, int) { task(member); });
}

HeldOutMargins FoldEnsemble::held_out_margins(std::span<const int32_t> rounds) const {
  HeldOutMargins margins(members_.size());
  for_each_member(
      [&](size_t member) { margins[member] = watched_margins(members_[member], rounds); });
  if (validators_.empty()) return margins;
  std::vector<float> mean(margins.front().size());
  for (const std::vector<float>& own : margins) {
    for (size_t at = 0; at < mean.size(); ++at)
      mean[at] += own[at] / static_cast<float>(margins.size());
  }
  return {mean};
}

Scores FoldEnsemble::scores_of(const HeldOutMargins& margins) {
  if (!validators_.empty()) return validators_.back().score(margins.front());
  Scores means = members_.front().validators.back().score(margins.front());
  for (size_t member = 1; member < members_.size(); ++member) {
    const Scores own = members_[member].validators.back().score(margins[member]);
    for (size_t at = 0; at < own.size(); ++at) means[at].value += own[at].value;
  }
  for (Score& mean : means) mean.value /= static_cast<double>(members_.size());
  return means;
}

double FoldEnsemble::pacing_loss_of(const HeldOutMargins& margins) {
  return scores_of(margins)[(metrics_.size() + Validator::kPacing) * targets_].value;
}

std::vector<double> FoldEnsemble::gains_by_column() const {
  std::vector<double> gains;
  members_.front().booster->inspect([&](const Model& model) {
    gains.resize(model.schema.columns);
    for_each_split(model, [&](const TreeNode& node) { gains[node.column] += node.gain; });
  });
  return gains;
}

void FoldEnsemble::refit_leaves(int32_t rounds) {
  for_each_member([&](size_t number) {
    Member& member = members_[number];
    member.booster = member.booster->slice(0, rounds, 1);
    member.booster->set_params(
        std::array{Setting{"process_type", "update"}, Setting{"updater", "refresh"}});
    for (int32_t round = 0; round < rounds; ++round)
      member.booster->update(*member.matrices.whole, environment_);
  });
}

Model FoldEnsemble::average_start() const {
  Model all;
  for (const Member& member : members_) {
    if (!member.matrices.start) continue;
    Model start = *member.matrices.start;
    for (int32_t output = 0; output < start.outputs(); ++output)
      scale_leaves(start, output, 1 / static_cast<float>(members_.size()));
    std::ranges::move(start.trees, back_inserter(all.trees));
    std::ranges::copy(start.tree_outputs, back_inserter(all.tree_outputs));
  }
  return all;
}

// A round holds, for each output in turn, that round's trees of every member: a boosted forest.
Model FoldEnsemble::average(std::span<const int32_t> rounds) const {
  std::vector<Model> models(members_.size());
  for (size_t number = 0; number < models.size(); ++number) {
    const int32_t first = members_[number].start_rounds();
    members_[number].booster->inspect([&](const Model& model) {
      models[number] = slice_rounds(model, first, first + std::ranges::max(rounds), 1);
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
