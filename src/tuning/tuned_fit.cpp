#include "tuning/tuned_fit.h"

#include <utility>

#include "tuning/trials.h"

namespace hornbeam {
namespace {

constexpr int32_t kMostModelsGiven = 256;

// With fewer, held-out rows say nothing.
constexpr int64_t kFewestRowsToJudge = 20;
constexpr int32_t kUnjudgedRounds = 100;

// Stopping waits for this sum of steps.
constexpr double kPatientDistance = 2;

// Averaging removes variance, so the mean of several models goes on improving after each alone has
// turned; and so does one model that is trained again on more rows.
constexpr double kLateness = 1.2;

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
  const auto refuse = [](const std::string& what) {
    throw InputError("parameters cannot be chosen for ", what, ": use train or an XGB estimator");
  };
  if (params.objective.starts_with("rank:") || params.objective.starts_with("survival:")) {
    refuse("the objective " + params.objective);
  }
  if (params.rate_drop > 0 || params.one_drop) refuse("trees with dropout");
  if (!RoundPlan(params).grows()) refuse("process_type=update");
  if (params.disable_default_eval_metric && params.eval_metric.empty()) {
    refuse("training without a metric");
  }
}

// For too few rows: shallow trees, and a fixed number of them.
Choice unjudged_choice(const Workshop& workshop) {
  return {workshop.encoder_for(workshop.encodings().first()), {.depth = 3}, {10, 1}};
}

class FinalTraining {
 public:
  FinalTraining(Workshop& workshop, Choice choice, const FitOptions& options)
      : workshop_(workshop),
        choice_(std::move(choice)),
        options_(options),
        work_(kFinalShare * workshop.budget()),
        schedule_(workshop.recipe().schedule(choice_.pace, work_, options.models, options.rounds)),
        params_(workshop.recipe().params_for(choice_.style, schedule_.step)) {}

  TunedFit run() {
    const bool stops_early = !options_.rounds || options_.patience;
    Committee committee = stops_early ? stopped_early() : of_all_rows(*options_.rounds);
    TunedFit fit{.rounds = committee.best_rounds(), .models = schedule_.models};
    const bool held_out = stops_early && !workshop_.has_evaluation_sets();
    if (held_out) {
      fit.rounds = lesser(committee.rounds_trained(), static_cast<int32_t>(kLateness * fit.rounds));
    }
    fit.curves = committee.curves();
    for (ScoreCurve& curve : fit.curves) curve.scores.resize(fit.rounds);
    // A lone model has no others to train on its held-out rows.
    if (held_out && schedule_.models == 1) committee = of_all_rows(fit.rounds);
    Model model = committee.take_average(fit.rounds);
    choice_.encoder->decode(model);
    for (const StatisticTable& table : model.statistics) {
      std::vector<int32_t>& columns = fit.statistics.emplace_back();
      for (const StatisticTable::Part& part : table.parts) columns.push_back(part.column);
    }
    for (const std::string_view name : chosen_parameters()) {
      fit.settings.push_back({std::string(name), param_text(params_, name)});
    }
    fit.booster = std::make_unique<Booster>(params_, Model());
    fit.booster->set_model(std::move(model));
    return fit;
  }

 private:
  Committee train(int32_t folds, const Committee::Limits& limits) {
    return workshop_.train("training", *choice_.encoder, params_,
                           workshop_.matrices_for(*choice_.encoder, schedule_.models, folds),
                           limits);
  }

  Committee of_all_rows(int32_t rounds) { return train(0, {rounds, kNoLimit, std::nullopt}); }

  // The budget ends it only if the user has set neither the rounds nor the rate.
  Committee stopped_early() {
    constexpr int32_t kMostRounds = 20'000;
    const auto patience =
        static_cast<int32_t>(clamped(kPatientDistance / greater(schedule_.step, 1e-9), 20.0, 60.0));
    const bool is_steered = options_.rounds || workshop_.recipe().given_step();
    return train(workshop_.recipe().folds_for(schedule_.models),
                 {options_.rounds.value_or(kMostRounds), is_steered ? kNoLimit : work_,
                  options_.patience.value_or(patience)});
  }

  static constexpr double kNoLimit = __builtin_huge_val();

  Workshop& workshop_;
  Choice choice_;
  const FitOptions& options_;
  double work_;
  Schedule schedule_;
  Params params_;
};

}  // namespace

TunedFit fit_tuned(const Matrix& training, std::span<const Matrix* const> evaluation_sets,
                   const FitOptions& options, Environment environment) {
  Params given;
  set_params(given, options.settings);
  check_supported(given, options);
  if (environment.communicator().size() > 1) {
    throw InputError("parameters are chosen in one process: use train in a group of workers");
  }
  if (given.nthread != 0) environment.threads = given.nthread;
  Workshop workshop(training, evaluation_sets, given, options, environment);
  if (workshop.examples().rows() >= kFewestRowsToJudge || workshop.has_evaluation_sets()) {
    return FinalTraining(workshop, choose_by_trials(workshop), options).run();
  }
  FitOptions fixed = options;
  fixed.rounds = options.rounds.value_or(kUnjudgedRounds);
  fixed.patience.reset();
  return FinalTraining(workshop, unjudged_choice(workshop), fixed).run();
}

}  // namespace hornbeam
