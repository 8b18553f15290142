// Self-tuning for rows that are stored in a matrix, and may not fit in memory or in one process.
#include <algorithm>
#include <utility>

#include "model/edits.h"
#include "model/tree_statistics.h"
#include "tuning/final_training.h"
#include "tuning/fit_call.h"
#include "tuning/size_limit.h"
#include "tuning/stored_labels.h"
#include "tuning/stored_sample.h"

namespace hornbeam {
namespace {

constexpr int32_t kHistogramsInTrials = 16;

void refuse_unless(bool is_absent, const char* what) {
  if (!is_absent)
    throw InputError(what,
                     " needs the rows in memory, as an array or a frame, and not a stored matrix");
}

struct StoredChoice {
  Params params;
  std::vector<Setting> settings;
  int32_t rounds;  // that the sample suggests
  int32_t patience;
};

// Every rank runs the same trials. A time limit may end them at different points, so the first
// rank's findings count.
StoredChoice choose_for(const PreparedRows& rows, int64_t all_rows, FitCall& call) {
  const Params given = call.params;
  call.params.max_cached_hist_node = kHistogramsInTrials;
  TuningContext sample(call, rows, std::nullopt, {}, all_rows);
  const Choice own =
      sample.can_validate() ? choose_by_trials(sample) : Choice{{}, {.depth = 3}, {10, 1}};
  struct Findings {
    TreeStyle style;
    Convergence convergence;
    double budget;
  };
  const Findings mine{own.style, own.convergence, sample.budget()};
  Findings choice = call.with_group().communicator().gather<Findings>({&mine, 1}).front();
  extrapolate(choice.style, choice.convergence,
              static_cast<double>(all_rows) / static_cast<double>(sample.examples().rows()));
  const DefaultParams& defaults = sample.defaults();
  SmallSchedule small{
      defaults.schedule(choice.convergence, kFinalShare * choice.budget, 1, call.options.rounds)
          .step,
      0};
  if (const auto limit = call.options.model_bytes;
      limit && !defaults.given_step() && !call.options.rounds) {
    const auto room =
        static_cast<double>(usable_bytes(*limit) - bytes_beside_trees(rows.content.schema, given));
    small = schedule_within(leaves_within(room), choice.convergence, small.step,
                            sample.examples().outputs);
  }
  const double step = small.step;
  Params params = defaults.final_params_for(choice.style, step);
  if (params.max_leaves == 0) limit_leaves(params, small.max_leaves);
  params.base_score = given.base_score;
  params.max_cached_hist_node = given.max_cached_hist_node;
  const double rounds =
      clamped(choice.convergence.distance / greater(step, 1e-9), 1.0, double{kMostRounds});
  return {params, defaults.chosen_in(params), static_cast<int32_t>(rounds), patience_for(step)};
}

// Only rounds are cut, so that the scores of those that are left still hold.
void cut_to_size(Model& model, const FitOptions& options) {
  std::ranges::for_each(model.trees, round_statistics);
  for (double share = 0; (share = share_that_fits(model, usable_bytes(*options.model_bytes))) < 1;)
    model = slice_rounds(model, 0, fewer_rounds(model.rounds(), share, options));
}

}  // namespace

TunedFit fit_tuned(Matrix& training, std::span<Matrix* const> evaluation_sets,
                   const FitOptions& options, Environment environment) {
  FitCall call = start_fit(options, !evaluation_sets.empty(), std::move(environment));
  refuse_unless(!options.calls_back(), "a callback, or a function as the objective or a metric,");
  refuse_unless(std::ranges::none_of(call.params.eval_metric, is_named_score),
                "a metric by scikit-learn's name");
  refuse_unless(!options.folds && options.given_folds.empty() && !options.refit,
                "a choice of folds, or refit,");
  refuse_unless(options.models.value_or(1) == 1, "averaging several models");
  refuse_unless(!options.start, "training further");
  const Environment shared = call.with_group();
  if (shared.communicator().size() > 1 && shared.communicator().any(training.content()->by_column))
    throw InputError("parameters cannot be chosen for data that is split by column: use train");
  training.agree_with_ranks(shared);
  const std::shared_ptr<const MatrixContent> content = training.content();
  const int64_t all_rows = shared.communicator().sum_of(content->fields.rows());
  if (all_rows == 0) throw InputError("the training data has no rows");
  call.options.statistics_bytes = 0;
  call.options.keeps_labels = true;
  if (const auto binning = training.binning(); binning && !content->has_raw_values())
    call.params.max_bin = binning->max_bin;
  std::optional<PreparedRows> sample = sample_of(*content, all_rows, call);
  StoredLabels labels(*content, sample->labels, call);
  const StoredChoice choice = choose_for(*sample, all_rows, call);
  sample.reset();

  Booster booster(choice.params, Model());
  RunMember member{&booster, &labels.changed(training, true)};
  for (Matrix* set : evaluation_sets)
    member.evaluation_sets.emplace_back(std::to_string(member.evaluation_sets.size()),
                                        &labels.changed(*set, false));
  RunOptions run_options;
  const bool stops_early = !evaluation_sets.empty() && (!options.rounds || options.patience);
  if (stops_early)
    run_options.stopping = {{options.patience.value_or(choice.patience), std::nullopt, 0}};
  const int32_t rounds = options.rounds.value_or(
      stops_early ? lesser(3 * choice.rounds + choice.patience, kMostRounds) : choice.rounds);
  const Clock::time_point start = Clock::now();
  const auto report = [&](int32_t round, const Scores& scores) {
    const double share = (round + 1.0) / rounds;
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    FitProgress progress{"training",
                         round + 1,
                         call.clock.done + (1 - call.clock.done) * share,
                         {},
                         {},
                         call.clock.trials,
                         seconds * (1 / share - 1)};
    if (!scores.empty())
      std::tie(progress.metric, progress.score) =
          std::tie(scores.back().metric, scores.back().value);
    if (options.report) options.report(progress);
    const std::optional<Clock::time_point> end = call.clock.at_share(kTrainingShareOfTime);
    return end && Clock::now() >= *end;
  };
  TrainingRun run({member}, run_options, shared);
  run.train(rounds, {.after_step = report});

  Model model;
  booster.inspect([&](const Model& whole) { model = slice_rounds(whole, 0, run.best_rounds()); });
  if (options.model_bytes) cut_to_size(model, call.options);
  labels.restore(model);
  TunedFit fit{.settings = choice.settings, .rounds = model.rounds(), .models = 1};
  fit.booster = booster_of(choice.params, std::move(model));
  fit.weights = {{std::string(name_of(ModelKind::kPlain)), 1}};
  for (const Scores& scores : std::span(run.history()).first(fit.rounds)) {
    for (size_t at = 0; at < scores.size(); ++at) {
      if (at == fit.curves.size())
        fit.curves.push_back({std::stoi(scores[at].data), scores[at].metric});
      fit.curves[at].scores.push_back(scores[at].value);
    }
  }
  return fit;
}

}  // namespace hornbeam
