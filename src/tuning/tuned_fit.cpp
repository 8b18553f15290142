#include "tuning/tuned_fit.h"

#include <algorithm>
#include <utility>

#include "base/caller.h"
#include "ingest/fingerprint.h"
#include "train/rows/field_checks.h"
#include "tuning/final_training.h"
#include "tuning/fit_call.h"
#include "tuning/input_choice.h"
#include "tuning/outliers.h"

namespace hornbeam {
namespace {

constexpr int32_t kUnvalidatedRounds = 100;
constexpr int64_t kSampleRows = 80'000;

InputRules choose_inputs(const Table& table, FitCall& call) {
  FitOptions& options = call.options;
  const bool is_portable = options.statistics_bytes == 0;
  std::vector<int32_t>& times = options.time_columns;
  if (is_portable) times.clear();
  if (options.start) {
    keep_those_with_calendars({options.start->schema}, options.start->inputs, times);
    // Its own calendar parts are passed on.
    for (const Derivation& each : options.start->derivations) {
      if (std::holds_alternative<CalendarParts>(each.rule)) std::erase(times, each.sources.front());
    }
    return options.start->inputs;
  }
  InputRules rules{
      marker_for_training(table, call.params, options.missing), true,
      choose_ranked_columns(table, call.params, is_portable, call.environment.threads, times)};
  keep_those_with_calendars(table, rules, times);
  keep_hours(table, times, rules.ranked);
  return rules;
}

void check_ranks_agree(const FitCall& call, const PreparedRows& training) {
  if (!call.group) return;
  if (call.clock.limit)
    throw InputError(
        "a group of workers can keep a time_limit only if each has its rows in a matrix");
  const std::unique_ptr<Backend> backend = make_backend(Device(), call.environment.threads);
  const Labels& labels = training.labels;
  const int64_t mine =
      int64_t{fingerprint(backend->arrays(), training.content.table(), 0)} +
      fingerprint(backend->arrays(), table_of_planes(labels.values, labels.rows), 0);
  if (call.group->max_of(mine) == call.group->min_of(mine)) return;
  throw InputError(
      "the workers were given different rows: give each all of them, or its own share as a matrix");
}

// Absent if no label stands out, or if the features tell which rows have those that do.
std::optional<Labels> clip_outliers(FitCall& call, const PreparedRows& training,
                                    const std::optional<FitPlan>& plan) {
  if (call.options.scaling(call.params) == Scaling::kFixed || (plan && !plan->clips_labels))
    return std::nullopt;
  std::optional<Outliers> outliers = find_outliers(training.labels);
  if (!outliers) return std::nullopt;
  const std::vector<int64_t>& rows = outliers->rows;
  if (rows.size() > 1 && !plan) {
    TuningContext unclipped(call, training, std::nullopt, {});
    if (can_predict(unclipped, rows)) return std::nullopt;
  }
  warn(join_text("the label of row ", training.given_rows[rows.front()],
                 rows.size() > 1 ? join_text(" (and of ", rows.size() - 1, " more)") : "",
                 " lies far beyond all others, so training counts it as the nearest ordinary one"));
  return std::move(outliers->clipped);
}

// The rows of one fit, as the trees read them.
class FitData {
 public:
  FitData(FitCall& call, const GivenRows& given, std::span<const GivenRows> evaluation_sets)
      : call_(call),
        continuation_(continuation_for(*given.features)),
        inputs_(choose_inputs(*given.features, call),
                known() != nullptr ? *known() : given.features->schema),
        training(prepare(given, "the training data", known())) {
    // Weights mean nothing to a risk set, and given folds name every row.
    const Task task = call.params.traits().task;
    if (task != Task::kRanking && task != Task::kCox && call.options.given_folds.empty())
      training.merge_duplicates(call.environment);
    sets.reserve(evaluation_sets.size());
    for (const GivenRows& set : evaluation_sets) {
      if (set.features->rows() == 0) throw InputError("an evaluation set has no rows");
      check_base_margins_agree(given.fields.contains("base_margin"),
                               set.fields.contains("base_margin"));
      sets.push_back(prepare(set, "an evaluation set", nullptr));
    }
  }

  const InputRules& rules() const { return inputs_.rules(); }
  const Continuation* continuation() const { return continuation_.get(); }

 private:
  std::unique_ptr<Continuation> continuation_for(const Table& table) const {
    if (table.rows() == 0) throw InputError("the training data has no rows");
    if (table.schema.columns == 0) throw InputError("the training data has no columns");
    if (!call_.options.start) return nullptr;
    return std::make_unique<Continuation>(*call_.options.start, call_.params, table,
                                          call_.environment);
  }

  const Schema* known() const { return continuation_ ? &continuation_->start().schema : nullptr; }

  PreparedRows prepare(const GivenRows& given, const char* name, const Schema* schema) const {
    PreparedRows rows(continuation_ ? continuation_->with_margins(given) : given, inputs_,
                      call_.params, call_.options.scaling(call_.params), schema, call_.environment);
    if (rows.labels.rows == 0) throw InputError("every weight in ", name, " is zero");
    return rows;
  }

  FitCall& call_;
  std::unique_ptr<Continuation> continuation_;
  InputReader inputs_;

 public:
  PreparedRows training;
  std::vector<PreparedRows> sets;
};

Choice choose_on_a_sample(FitCall& call, TuningContext& whole, const FitData& data) {
  const std::vector<int64_t> rows = whole.folds().sample(kSampleRows);
  const std::optional<Labels>& clipped = whole.labels().guiding;
  TuningContext sample(call, data.training.of_rows(rows, call.environment),
                       clipped ? std::optional(clipped->of_rows(rows)) : std::nullopt, data.sets,
                       whole.examples().rows());
  Choice choice = choose_by_trials(sample);
  const double growth =
      static_cast<double>(whole.examples().rows()) / static_cast<double>(rows.size());
  extrapolate(choice.style, choice.convergence, growth);
  choice.convergence.work_per_round *= growth;
  choice.convergence.leaves_per_round *= growth;
  whole.set_budget(growth * sample.budget());
  return choice;
}

Choice choose(FitCall& call, TuningContext& context, const FitData& data,
              const std::optional<FitPlan>& plan) {
  // The parameters that go with a plan leave nothing to its style.
  if (plan) return {plan->encoding, {}, {1, 1}, plan->is_consecutive};
  if (!context.can_validate()) {
    call.options.rounds = call.options.rounds.value_or(kUnvalidatedRounds);
    return {context.encodings().first(), {.depth = 3}, {10, 1}};
  }
  if (!context.has_evaluation_sets() &&
      context.folds().most_folds() < 1 + (context.folds().trains_on_the_rest() ? 1 : 0)) {
    throw InputError("validation needs at least two ",
                     context.labels().given.has_queries ? "queries" : "groups or times",
                     ", but all rows have the same one");
  }
  const bool samples = context.defaults().has_many_rows() && call.options.given_folds.empty();
  return samples ? choose_on_a_sample(call, context, data) : choose_by_trials(context);
}

// Row by row, with any offsets added in float64. A classifier's are probabilities.
std::vector<double> exact_predictions(Booster& booster, const GivenRows& given,
                                      const Environment& environment) {
  const auto found = given.fields.find("base_margin");
  const Table* base = found == given.fields.end() ? nullptr : found->second;
  const Predicted kind =
      booster.info()->objective.is_classifier() ? Predicted::kProbabilities : Predicted::kValues;
  std::vector<double> offsets;
  booster.inspect(
      [&](const Model& model) { offsets = offsets_left_out(model, kind, base != nullptr); });
  const Prediction prediction = booster.predict(
      *given.features, base,
      {.kind = kind, .strict_shape = true, .without_offsets = !offsets.empty()}, environment);
  const int64_t rows = prediction.shape[0];
  const int64_t width = prediction.shape[1];
  const std::vector<float> rounded = prediction.values.to_host(0, rows * width);
  std::vector<double> values(rounded.begin(), rounded.end());
  const std::vector<double> margins = exact_planes(given.fields, "base_margin");
  for (int64_t at = 0; !offsets.empty() && at < rows * width; ++at) {
    values[at] += base != nullptr ? margins[at % width * rows + at / width] : offsets[at % width];
  }
  return values;
}

// A row of weight 0 was never trained on, so the model itself predicts it.
void spread_to_given_rows(TunedFit& fit, const GivenRows& given, const PreparedRows& training,
                          const Environment& environment) {
  if (fit.out_of_fold.empty()) return;
  const int64_t width = std::ssize(fit.out_of_fold) / training.labels.rows;
  std::vector<double> all(training.places.size() * width);
  if (std::ranges::count(training.places, -1) > 0)
    all = exact_predictions(*fit.booster, given, environment);
  for (int64_t row = 0; const int64_t place : training.places) {
    if (place >= 0)
      std::copy_n(fit.out_of_fold.begin() + place * width, width, all.begin() + row * width);
    ++row;
  }
  fit.out_of_fold = std::move(all);
}

}  // namespace

TunedFit fit_tuned(const GivenRows& training, std::span<const GivenRows> evaluation_sets,
                   const FitOptions& options, Environment environment) {
  const auto plan = options.plan.empty()
                        ? std::nullopt
                        : std::optional(FitPlan::from(options.plan, training.features->schema));
  FitOptions planned = options;
  if (plan) planned.model_bytes = plan->model_bytes;
  FitCall call = start_fit(planned, !evaluation_sets.empty(), std::move(environment));
  const FitData data(call, training, evaluation_sets);
  check_ranks_agree(call, data.training);
  call.inputs = data.rules();
  const std::optional<Labels> clipped = clip_outliers(call, data.training, plan);
  TuningContext context(call, data.training, clipped, data.sets);
  FinalInputs inputs{choose(call, context, data, plan), plan, data.rules(), nullptr,
                     data.continuation()};
  std::optional<TuningContext> both;
  if (options.refit) {
    const PreparedRows& last = data.sets.back();
    inputs.refit =
        &both.emplace(call, data.training.followed_by(last, call.environment),
                      clipped ? std::optional(clipped->followed_by(last.labels)) : std::nullopt,
                      std::span<const PreparedRows>());
  }
  TunedFit fit = train_final_model(context, inputs);
  spread_to_given_rows(fit, training, data.training, call.environment);
  return fit;
}

}  // namespace hornbeam
