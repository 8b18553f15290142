// Self-tuning for rows that are stored in a matrix, and may not fit in memory.
#include <algorithm>
#include <deque>
#include <utility>

#include "matrix/matrix_export.h"
#include "tuning/final_training.h"
#include "tuning/fit_call.h"
#include "tuning/size_limit.h"

namespace hornbeam {
namespace {

// The sample takes the same few megabytes under any memory limit, so that the limit does not change
// the model.
constexpr int64_t kSampleValues = 1 << 20;
constexpr int64_t kFewestSampleRows = 2000;
constexpr int64_t kMostSampleRows = 40'000;
constexpr int32_t kHistogramsInTrials = 16;

void refuse_unless(bool is_absent, const char* what) {
  if (!is_absent)
    throw InputError(what,
                     " needs the rows in memory, as an array or a frame, and not a stored matrix");
}

// Whole queries, if there are any.
std::vector<int64_t> sampled_rows(const MatrixContent& content, int64_t seed) {
  const int64_t rows = content.fields.rows();
  const int64_t values =
      content.sparse ? count_present_values(content) / rows : content.schema.columns;
  const int64_t size =
      clamped(kSampleValues / greater<int64_t>(values, 1), kFewestSampleRows, kMostSampleRows);
  const Buffer<int64_t>& starts = content.fields.query_starts();
  const RandomKey key(seed, Draw::kFolds);
  std::vector<int64_t> chosen;
  for (int64_t unit = 0, first = 0; first < rows; ++unit) {
    const int64_t end = starts.empty() ? first + 1 : starts.data()[unit + 1];
    const bool is_drawn = static_cast<int64_t>(key.child(unit).all_bits() % rows) < size;
    for (; first < end; ++first) {
      if (is_drawn) chosen.push_back(first);
    }
  }
  return chosen;
}

PreparedRows sample_of(const MatrixContent& content, const FitCall& call) {
  const std::shared_ptr<const MatrixContent> part =
      matrix_of_fold(content, sampled_rows(content, call.params.seed), call.environment)->content();
  const HostRows values = present_values(*part);
  const Table features{
      part->schema, {part->sparse ? values.view() : dense_batch_of(values, part->schema.columns)}};
  std::deque<Table> tables;
  GivenRows given{&features};
  for (const auto& [name, field] : part->fields.all_floats()) {
    if (field.planes.empty() || name == "feature_weights") continue;
    given.fields[name] = &tables.emplace_back(
        Table{{field.columns}, {view_planes(field.planes, field.rows, field.columns)}});
  }
  const std::vector<int64_t> sizes = part->fields.query_sizes().to_host();
  const std::vector<double> groups(sizes.begin(), sizes.end());
  if (!groups.empty())
    given.fields["group"] = &tables.emplace_back(table_of_planes(groups, std::ssize(groups)));
  return {given,           InputReader({}, features.schema), call.params, Scaling::kFixed, nullptr,
          call.environment};
}

struct StoredChoice {
  Params params;
  std::vector<Setting> settings;
  int32_t rounds;  // that the sample suggests
  int32_t patience;
};

StoredChoice choose_for(const MatrixContent& content, FitCall& call) {
  const Params given = call.params;
  call.params.max_cached_hist_node = kHistogramsInTrials;
  TuningContext sample(call, sample_of(content, call), std::nullopt, {}, content.fields.rows());
  Choice choice =
      sample.can_validate() ? choose_by_trials(sample) : Choice{{}, {.depth = 3}, {10, 1}};
  extrapolate(
      choice.style, choice.convergence,
      static_cast<double>(content.fields.rows()) / static_cast<double>(sample.examples().rows()));
  const DefaultParams& defaults = sample.defaults();
  const double step =
      defaults.schedule(choice.convergence, kFinalShare * sample.budget(), 1, call.options.rounds)
          .step;
  Params params = defaults.final_params_for(choice.style, step);
  params.base_score = given.base_score;
  params.max_cached_hist_node = given.max_cached_hist_node;
  const double rounds =
      clamped(choice.convergence.distance / greater(step, 1e-9), 1.0, double{kMostRounds});
  return {params, defaults.chosen_in(params), static_cast<int32_t>(rounds), patience_for(step)};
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
  const std::shared_ptr<const MatrixContent> content = training.content();
  if (content->fields.rows() == 0) throw InputError("the training data has no rows");
  call.options.statistics_bytes = 0;
  call.options.keeps_labels = true;
  if (const auto binning = training.binning(); binning && !content->has_raw_values())
    call.params.max_bin = binning->max_bin;
  const StoredChoice choice = choose_for(*content, call);

  Booster booster(choice.params, Model());
  RunMember member{&booster, &training};
  for (Matrix* set : evaluation_sets)
    member.evaluation_sets.emplace_back(std::to_string(member.evaluation_sets.size()), set);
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
  TrainingRun run({member}, run_options, call.environment);
  run.train(rounds, {.after_step = report});

  TunedFit fit{booster.slice(0, run.best_rounds(), 1), choice.settings, run.best_rounds(), 1};
  if (options.model_bytes) shrink_to_file_size(*fit.booster, usable_bytes(*options.model_bytes));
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
