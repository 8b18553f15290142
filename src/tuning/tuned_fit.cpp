#include "tuning/tuned_fit.h"

#include <algorithm>
#include <utility>

#include "base/caller.h"
#include "math/elementary.h"
#include "model/leaf_edits.h"
#include "model/tree_columns.h"
#include "train/rows/field_checks.h"
#include "tuning/input_choice.h"
#include "tuning/outliers.h"
#include "tuning/trials.h"

namespace hornbeam {
namespace {

constexpr int32_t kMostModelsGiven = 256;

constexpr int32_t kUnvalidatedRounds = 100;

// Stopping waits for this sum of steps.
constexpr double kPatienceInSteps = 2;

// Averaging removes variance, so the mean of several models goes on improving after each alone has
// turned; and so does one model that is trained again on more rows.
constexpr double kExtraRounds = 1.2;

// However long the trials took, the final models get this share of the budget.
constexpr double kFinalShare = 0.65;

void check_at_least_one(const char* name, std::optional<int32_t> value) {
  if (value && *value < 1) throw InputError(name, " must be at least 1, not ", *value);
}

void check_supported(const Params& params, const FitOptions& options) {
  check_at_least_one("n_estimators", options.rounds);
  check_at_least_one("early_stopping_rounds", options.patience);
  if (options.models && (*options.models < 1 || *options.models > kMostModelsGiven)) {
    throw InputError("n_models must be from 1 to ", kMostModelsGiven, ", not ", *options.models);
  }
  if (!(options.effort > 0 && options.effort <= 1e6)) {
    throw InputError("effort must be above 0 and at most a million, not ", options.effort);
  }
  if (options.statistics_bytes < 0) throw InputError("max_statistics_size must not be negative");
  if (const std::optional<std::string> reason = why_not_tunable(params)) {
    throw InputError("parameters cannot be chosen for ", *reason,
                     ": use train or an XGB estimator");
  }
}

// For too few rows: shallow trees, and a fixed number of them.
Choice unvalidated_choice(const TuningContext& context) {
  return {context.encoder_for(context.encodings().first()), {.depth = 3}, {10, 1}};
}

// Averaging logarithms and stopping early both leave a count model short of its labels' total.
void match_totals(Model& model, const Examples& examples, std::span<const float> margins) {
  for (int32_t output = 0; output < model.outputs(); ++output) {
    double total = 0;
    double predicted = 0;
    for (int64_t row = 0; row < examples.rows(); ++row) {
      const int64_t index = output * examples.rows() + row;
      total += examples.weight(row) * examples.fields.labels.data()[index];
      predicted += examples.weight(row) * portable_exp(double{margins[index]});
    }
    if (!(total > 0 && predicted > 0)) continue;
    add_to_first_tree(model, output, static_cast<float>(portable_log(total / predicted)));
  }
}

void report_identifiers(const Model& model, int64_t rows) {
  if (model.schema.categories.empty()) return;
  const ColumnsInUse in_use(model);
  for (int32_t column = 0; column < model.schema.columns; ++column) {
    const int64_t categories = model.schema.categories[column].size();
    if (categories < kFewestValidationRows || 2 * categories <= rows) continue;
    if (std::ranges::binary_search(in_use.columns, column)) continue;
    warn(model.schema.describe(column) +
         " is left out, because its values hardly repeat and so tell nothing of new rows");
  }
}

std::unique_ptr<Booster> booster_of(const Params& params, Model model) {
  auto booster = std::make_unique<Booster>(params, Model());
  booster->set_model(std::move(model));
  return booster;
}

class FinalTraining {
 public:
  FinalTraining(TuningContext& context, Choice choice, const FitOptions& options)
      : context_(context),
        choice_(std::move(choice)),
        options_(options),
        work_(kFinalShare * context.budget()),
        schedule_(context.defaults().schedule(choice_.convergence, work_, options.models,
                                              options.rounds)),
        params_(context.defaults().params_for(choice_.style, schedule_.step)) {}

  TunedFit run(InputRules inputs) {
    TunedFit fit{.models = schedule_.models};
    Model model = averaged_model(fit.curves);
    fit.rounds = model.rounds();
    choice_.encoder->decode(model);
    const Examples& examples = context_.examples();
    if (params_.traits().keeps_total) {
      match_totals(model, examples,
                   context_.margins_of(*booster_of(params_, model), examples.content));
    }
    if (context_.has_evaluation_sets()) {
      end_curves_with(context_.evaluate(*booster_of(params_, model)), fit.curves);
    }
    context_.scale().restore(model);
    model.inputs = std::move(inputs);
    report_identifiers(model, examples.rows());
    drop_unused_edges(model);
    drop_unused_categories(model);
    describe(model, fit);
    fit.booster = booster_of(params_, std::move(model));
    return fit;
  }

 private:
  Model averaged_model(std::vector<ScoreCurve>& curves) {
    const bool stops_early = !options_.rounds || options_.patience;
    FoldEnsemble ensemble = stops_early ? stopped_early() : of_all_rows(*options_.rounds);
    std::vector<int32_t> rounds = ensemble.best_rounds_by_target();
    const bool held_out = stops_early && !context_.has_evaluation_sets();
    for (int32_t& own : rounds) {
      if (held_out)
        own = lesser(ensemble.rounds_trained(), static_cast<int32_t>(kExtraRounds * own));
    }
    curves = ensemble.curves(rounds);
    // A lone model has no others to train on its held-out rows.
    if (held_out && schedule_.models == 1) ensemble = of_all_rows(std::ranges::max(rounds));
    return ensemble.take_average(rounds);
  }

  // So that the last score is that of the finished model, to the last digit.
  static void end_curves_with(const std::vector<Scores>& of_sets, std::span<ScoreCurve> curves) {
    const size_t metrics = curves.size() / of_sets.size();
    for (size_t number = 0; number < curves.size(); ++number) {
      const std::span<const Score> scores = of_sets[number / metrics];
      const size_t targets = scores.size() / (metrics + 1);
      curves[number].scores.back() =
          over_targets(scores.subspan(number % metrics * targets, targets));
    }
  }

  void describe(const Model& model, TunedFit& fit) const {
    for (const Derivation& each : model.derivations) fit.statistics.push_back(each.sources);
    for (const std::string_view name : chosen_parameters(params_)) {
      fit.settings.push_back({std::string(name), param_text(params_, name)});
    }
  }

  FoldEnsemble train(int32_t folds, const FoldEnsemble::Limits& limits) {
    return context_.train("training", *choice_.encoder, params_,
                          context_.matrices_for(*choice_.encoder, schedule_.models, folds), limits);
  }

  FoldEnsemble of_all_rows(int32_t rounds) { return train(0, {rounds, kNoLimit, std::nullopt}); }

  // The budget ends it only if the user has set neither the rounds nor the rate.
  FoldEnsemble stopped_early() {
    constexpr int32_t kMostRounds = 20'000;
    const auto patience =
        static_cast<int32_t>(clamped(kPatienceInSteps / greater(schedule_.step, 1e-9), 20.0, 60.0));
    const bool user_sets_length = options_.rounds || context_.defaults().given_step();
    return train(context_.defaults().folds_for(schedule_.models),
                 {options_.rounds.value_or(kMostRounds), user_sets_length ? kNoLimit : work_,
                  options_.patience.value_or(patience)});
  }

  static constexpr double kNoLimit = __builtin_huge_val();

  TuningContext& context_;
  Choice choice_;
  const FitOptions& options_;
  double work_;
  Schedule schedule_;
  Params params_;
};

InputRules choose_inputs(const Table& table, const Params& params, const FitOptions& options,
                         int threads) {
  if (table.rows() == 0) throw InputError("the training data has no rows");
  if (table.schema.columns == 0) throw InputError("the training data has no columns");
  return {marker_for_training(table, params, options.missing), true,
          choose_ranked_columns(table, params, options.statistics_bytes == 0, threads)};
}

PreparedRows prepare_evaluation_set(const GivenRows& given, const PreparedRows& training,
                                    const InputReader& inputs, const Params& params,
                                    const Environment& environment) {
  if (given.features->rows() == 0) throw InputError("an evaluation set has no rows");
  PreparedRows set(given, inputs, params, environment);
  if (set.labels.rows == 0) throw InputError("every weight in an evaluation set is zero");
  check_base_margins_agree(training.labels.has_base_margins(), set.labels.has_base_margins());
  return set;
}

// Absent if no label stands out, or if the features tell which rows have those that do.
std::optional<Labels> clip_outliers(const PreparedRows& training, const Params& params,
                                    const FitOptions& options, const Environment& environment) {
  if (params.traits().scaling == Scaling::kFixed) return std::nullopt;
  std::optional<Outliers> outliers = find_outliers(training.labels);
  if (!outliers) return std::nullopt;
  const std::vector<int64_t>& rows = outliers->rows;
  if (rows.size() > 1) {
    TuningContext unclipped(training, std::nullopt, {}, params, options, environment);
    if (can_predict(unclipped, rows)) return std::nullopt;
  }
  warn(join_text("the label of row ", training.given_rows[rows.front()],
                 rows.size() > 1 ? join_text(" (and of ", rows.size() - 1, " more)") : "",
                 " lies far beyond all others, so training counts it as the nearest ordinary one"));
  return std::move(outliers->clipped);
}

}  // namespace

std::optional<std::string> why_not_tunable(const Params& params) {
  const ObjectiveTraits& traits = params.traits();
  if (traits.task != Task::kRegression && !traits.is_classifier()) {
    return "the objective " + params.objective;
  }
  if (params.rate_drop > 0 || params.one_drop) return "dropout";
  if (!RoundPlan(params).grows()) return "process_type=update";
  if (params.disable_default_eval_metric && params.eval_metric.empty()) {
    return "training without a metric";
  }
  return std::nullopt;
}

TunedFit fit_tuned(const GivenRows& training, std::span<const GivenRows> evaluation_sets,
                   const FitOptions& options, Environment environment) {
  Params given;
  set_params(given, options.settings);
  check_supported(given, options);
  if (environment.communicator().size() > 1) {
    throw InputError("parameters are chosen in one process: use train in a group of workers");
  }
  if (given.nthread != 0) environment.threads = given.nthread;
  const InputReader inputs(choose_inputs(*training.features, given, options, environment.threads),
                           training.features->schema);
  PreparedRows rows(training, inputs, given, environment);
  if (rows.labels.rows == 0) throw InputError("every weight in the training data is zero");
  rows.merge_duplicates(environment);
  std::vector<PreparedRows> sets;
  sets.reserve(evaluation_sets.size());
  for (const GivenRows& set : evaluation_sets) {
    sets.push_back(prepare_evaluation_set(set, rows, inputs, given, environment));
  }
  TuningContext context(rows, clip_outliers(rows, given, options, environment), sets, given,
                        options, environment);
  if (context.examples().rows() >= kFewestValidationRows || context.has_evaluation_sets()) {
    return FinalTraining(context, choose_by_trials(context), options).run(inputs.rules());
  }
  FitOptions fixed = options;
  fixed.rounds = options.rounds.value_or(kUnvalidatedRounds);
  fixed.patience.reset();
  return FinalTraining(context, unvalidated_choice(context), fixed).run(inputs.rules());
}

}  // namespace hornbeam
