#include "tuning/fit_call.h"

#include "tuning/tuned_fit.h"

namespace hornbeam {
namespace {

constexpr int32_t kMostModelsGiven = 256;
constexpr int64_t kFewestModelBytes = 20'000;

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
  if (options.model_bytes && options.plan.empty() && *options.model_bytes < kFewestModelBytes) {
    throw InputError("max_model_size must be at least ", kFewestModelBytes, " bytes, not ",
                     *options.model_bytes);
  }
  if (options.model_bytes && options.start)
    throw InputError("max_model_size cannot go with a model to train further");
  if (const std::optional<std::string> reason = why_not_tunable(params)) {
    throw InputError("parameters cannot be chosen for ", *reason,
                     ": use train or an XGB estimator");
  }
}

void check_validation(const FitOptions& options, bool has_evaluation_sets) {
  const bool gives_folds = options.folds || !options.given_folds.empty();
  if (options.folds && (*options.folds < 2 || *options.folds > kMostModelsGiven)) {
    throw InputError("the number of folds must be from 2 to ", kMostModelsGiven, ", not ",
                     *options.folds);
  }
  if (std::ssize(options.given_folds) > kMostModelsGiven) {
    throw InputError("there may be at most ", kMostModelsGiven, " folds, not ",
                     options.given_folds.size());
  }
  if (gives_folds && has_evaluation_sets) {
    throw InputError(
        "give either folds or an evaluation set, because with such a set no row is held out");
  }
  if (options.refit && !has_evaluation_sets) throw InputError("refit needs an evaluation set");
  if (options.seconds && !(*options.seconds > 0 && *options.seconds <= 1e8)) {
    throw InputError("time_limit must be above 0 and at most 1e8 seconds, not ", *options.seconds);
  }
  if (!options.plan.empty() && !(options.rounds && options.models)) {
    throw InputError(
        "a plan goes with the other chosen parameters, n_estimators and n_models among them");
  }
}

}  // namespace

std::optional<std::string> why_not_tunable(const Params& params) {
  if (params.lambdarank_unbiased) return "lambdarank_unbiased";
  if (params.is_linear()) return "the linear booster";
  if (params.combines_columns()) return "column_sums, column_differences or column_ratios";
  if (params.rate_drop > 0 || params.one_drop) return "dropout";
  if (!RoundPlan(params).grows()) return "process_type=update";
  if (params.disable_default_eval_metric && params.eval_metric.empty()) {
    return "training without a metric";
  }
  return std::nullopt;
}

FitCall start_fit(const FitOptions& options, bool has_evaluation_sets, Environment environment) {
  FitCall call{{},
               options,
               std::move(environment),
               {.limit = options.plan.empty() ? options.seconds : std::nullopt}};
  set_params(call.params, options.settings);
  check_supported(call.params, options);
  check_validation(options, has_evaluation_sets);
  if (call.environment.communicator().size() > 1) call.group = call.environment.group;
  call.environment.group = nullptr;
  call.environment.row_runs.clear();
  if (options.model_bytes && options.plan.empty()) {
    call.options.model_bytes = *options.model_bytes - options.added_bytes;
    if (call.options.model_bytes < kFewestModelBytes / 2) {
      throw InputError(
          "max_model_size is too small: the parameters, the classes and the columns' formats take "
          "over ",
          options.added_bytes, " bytes");
    }
  }
  if (call.params.nthread != 0) call.environment.threads = call.params.nthread;
  return call;
}

}  // namespace hornbeam
