// Self-tuning and cross-validation.
#pragma once

#include <hornbeam/detail/training.hpp>

namespace hornbeam::inline v1 {

// Its texts are lent for the call. A callback that throws cancels the work.
using Progress = hornbeam_progress;

// One metric on one set of rows, with a score for each round.
struct Curve {
  std::string data;
  std::string metric;
  std::vector<double> scores;      // in cross-validation, the means over the folds
  std::vector<double> deviations;  // their standard deviations there, and otherwise empty
};

struct Report {
  int rounds = 0;  // that were kept
  int models = 0;  // that were averaged, or folds
  std::vector<Curve> curves{};
  Parameters parameters{};           // the values of those that `fit` can choose
  std::vector<float> predictions{};  // row-major and out of fold; see hornbeam_report
  std::string validation{};          // how `fit` held rows out, if it did
  std::string plan{};                // after a time limit
};

// Zero leaves a number to be chosen, or at its default.
struct FitOptions {
  // Any of these three makes a classifier, whose label field holds each row's class, from 0. The
  // model keeps a list as its labels.
  std::size_t class_count = 0;
  std::vector<std::string> classes{};
  std::vector<std::int64_t> integer_classes{};

  std::vector<Evaluation> evaluations{};  // views; the last guides every choice
  double effort = 1;                      // multiplies the work that training may take
  std::int64_t statistics_bytes = 0;      // the most for tables of target statistics
  bool portable = false;                  // keeps a model that XGBoost can read
  int models = 0;                         // how many are averaged
  int rounds = 0;                         // exactly so many, or with stopping_rounds at most
  int stopping_rounds = 0;                // how many may pass without improvement
  std::function<void(const Progress&)> progress{};

  // See hornbeam_fit_options.
  std::span<const std::int64_t> groups{};
  std::span<const double> times{};
  int folds = 0;
  int order = HORNBEAM_FOLDS_CHOSEN;
  bool refit = false;
  std::vector<std::int32_t> time_columns{};
  double time_limit = 0;
  std::string plan{};
  const Model* start = nullptr;
  std::int64_t model_bytes = 0;
};

struct Fit {
  Model model;
  Report report;
};

struct CrossValidationOptions {
  int folds = 3;
  bool stratified = false;  // gives each fold the same share of each class
  bool keep_order = false;  // otherwise rows are shuffled before they are dealt into folds
  std::uint32_t seed = 0;   // of that shuffle
  bool predict = false;     // reports each row's prediction by the model that did not train on it
  int stopping_rounds = 0;  // how many may pass without improvement; 0: never stop
  std::string stopping_metric{};  // empty: the last metric
  std::function<void(const Progress&)> progress{};
};

namespace detail {

template <class Options>
int call_progress(void* context, const hornbeam_progress* progress) {
  return relay<const Options>(context, [&](const Options& options) {
    if (options.progress) options.progress(*progress);
  });
}

inline Report from_c(const hornbeam_report& plain) {
  Report report{plain.rounds, plain.models};
  const auto copy = [&](const double* values) {
    return std::vector<double>(values, values + (values == nullptr ? 0 : plain.rounds));
  };
  for (const hornbeam_curve& curve : std::span(plain.curves, plain.curve_count)) {
    report.curves.push_back({curve.data, curve.metric, copy(curve.scores), copy(curve.deviations)});
  }
  for (const hornbeam_parameter& each : std::span(plain.parameters, plain.parameter_count)) {
    report.parameters.emplace_back(each.name, each.value);
  }
  if (const hornbeam_result* all = plain.predictions)
    report.predictions.assign(all->values, all->values + all->count);
  report.validation = plain.validation;
  report.plan = plain.plan;
  return report;
}

}  // namespace detail

// Trains on a view, and chooses from it whatever `parameters` leave out.
inline Fit fit(const Parameters& parameters, const Data& data, const FitOptions& options = {}) {
  const std::vector<hornbeam_evaluation> evaluations = detail::to_c(options.evaluations);
  const std::vector<const char*> classes = detail::c_texts(options.classes);
  const std::size_t listed = classes.empty() ? options.integer_classes.size() : classes.size();
  if (listed > 0 && options.class_count > 0 && listed != options.class_count) {
    throw Error(HORNBEAM_INVALID_INPUT, "class_count differs from the length of the list");
  }
  const hornbeam_array groups{
      options.groups.data(), std::ssize(options.groups), 1, 0, 0, HORNBEAM_INT64, 0};
  const hornbeam_array times{
      options.times.data(), std::ssize(options.times), 1, 0, 0, HORNBEAM_FLOAT64, 0};
  const hornbeam_fit_options plain{
      .size = sizeof plain,
      .class_count = listed > 0 ? listed : options.class_count,
      .classes = classes.empty() ? nullptr : classes.data(),
      .integer_classes = options.integer_classes.empty() ? nullptr : options.integer_classes.data(),
      .evaluations = evaluations.data(),
      .evaluation_count = evaluations.size(),
      .effort = options.effort,
      .statistics_bytes = options.statistics_bytes,
      .portable = options.portable,
      .models = options.models,
      .rounds = options.rounds,
      .stopping_rounds = options.stopping_rounds,
      .context = const_cast<FitOptions*>(&options),
      .progress = detail::call_progress<FitOptions>,
      .groups = options.groups.empty() ? nullptr : &groups,
      .times = options.times.empty() ? nullptr : &times,
      .folds = options.folds,
      .order = options.order,
      .refit = options.refit,
      .time_columns = options.time_columns.data(),
      .time_column_count = options.time_columns.size(),
      .time_limit = options.time_limit,
      .plan = detail::c_text_or_null(options.plan),
      .start = options.start == nullptr ? nullptr : options.start->handle(),
      .model_bytes = options.model_bytes};
  hornbeam_report* report = nullptr;
  Model model(detail::make<hornbeam_model>(hornbeam_fit, detail::to_c(parameters).data(),
                                           parameters.size(), data.handle(), &plain, &report));
  return {std::move(model), detail::from_c(*detail::Owned<hornbeam_report>(report))};
}

// The lower and the upper end for each row in turn, for a regressor from `fit`.
inline std::vector<float> predict_interval(const Model& model, const Data& data,
                                           double coverage = 0.9) {
  const detail::Owned<hornbeam_result> ends(detail::make<hornbeam_result>(
      hornbeam_predict_interval, model.handle(), data.handle(), coverage));
  return {ends->values, ends->values + ends->count};
}

// Trains a model for each fold, for up to `rounds` rounds. The curves are named "train" and "test".
inline Report cross_validate(const Parameters& parameters, const Data& data, int rounds,
                             const CrossValidationOptions& options = {}) {
  const hornbeam_cv_options plain{
      .size = sizeof plain,
      .folds = options.folds,
      .stratified = options.stratified,
      .keep_order = options.keep_order,
      .seed = options.seed,
      .predict = options.predict,
      .stopping_rounds = options.stopping_rounds,
      .stopping_metric = detail::c_text_or_null(options.stopping_metric),
      .context = const_cast<CrossValidationOptions*>(&options),
      .progress = detail::call_progress<CrossValidationOptions>};
  return detail::from_c(
      *detail::make<hornbeam_report>(hornbeam_cross_validate, detail::to_c(parameters).data(),
                                     parameters.size(), data.handle(), rounds, &plain));
}

}  // namespace hornbeam::inline v1
