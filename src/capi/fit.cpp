// Self-tuning and cross-validation.
#include <set>
#include <utility>

#include "capi/calls.h"
#include "capi/data.h"
#include "capi/model.h"
#include "capi/results.h"
#include "capi/tables.h"
#include "params/declarations.h"
#include "tuning/tuned_fit.h"

namespace hornbeam::capi {
namespace {

struct Curve {
  std::string data;
  std::string metric;
  std::vector<double> scores;
  std::vector<double> deviations;
};

class OwnedReport : public hornbeam_report {
 public:
  OwnedReport(int32_t kept_rounds, int32_t model_count, std::vector<Curve> all_curves,
              std::vector<Setting> chosen, std::unique_ptr<OwnedResult> out_of_fold,
              std::string_view held_out = "", std::string to_repeat = "")
      : hornbeam_report{.rounds = kept_rounds, .models = model_count},
        curves_(std::move(all_curves)),
        chosen_(std::move(chosen)),
        predictions_(std::move(out_of_fold)),
        validation_(held_out),
        plan_(std::move(to_repeat)) {
    for (const auto& [data, metric, scores, deviations] : curves_) {
      curve_views_.push_back({data.c_str(), metric.c_str(), scores.data(),
                              deviations.empty() ? nullptr : deviations.data()});
    }
    for (const auto& [name, value] : chosen_)
      chosen_views_.push_back({name.c_str(), value.c_str()});
    curves = curve_views_.data();
    curve_count = curves_.size();
    parameters = chosen_views_.data();
    parameter_count = chosen_.size();
    predictions = predictions_.get();
    validation = validation_.c_str();
    plan = plan_.c_str();
  }

 private:
  std::vector<Curve> curves_;
  std::vector<Setting> chosen_;
  std::unique_ptr<OwnedResult> predictions_;
  std::string validation_;
  std::string plan_;
  std::vector<hornbeam_curve> curve_views_;
  std::vector<hornbeam_parameter> chosen_views_;
};

void show(hornbeam_progress_callback callback, void* context, const FitProgress& progress) {
  if (callback == nullptr) return;
  const hornbeam_progress shown{
      progress.stage.c_str(), progress.metric.c_str(), progress.score.value_or(missing_value()),
      progress.done,          progress.rounds,         progress.trials,
      progress.seconds_left};
  call_back("progress", callback, context, &shown);
}

std::optional<int32_t> unless_zero(int32_t value) {
  return value == 0 ? std::nullopt : std::optional(value);
}

// Adds the objective for so many classes to the settings, and refuses those that contradict it.
void ask_for_classes(size_t count, std::vector<Setting>& settings) {
  if (count < 2 || count > kMostOutputs) throw InputError("class_count cannot be ", count);
  const auto classes = static_cast<int32_t>(count);
  Params given;
  {
    const Caller silent = current_caller(true);  // training gives the same warnings
    const CallerScope scope(silent);
    set_params(given, settings);
  }
  const bool is_named = std::ranges::count(settings, "objective", &Setting::name) > 0;
  const ObjectiveTraits& chosen =
      objective_for_classes(classes, is_named ? &given.traits() : nullptr);
  if (is_named && (chosen.name != given.objective || !chosen.is_classifier())) {
    throw InputError(given.objective, " is not an objective for ", classes, " classes");
  }
  if (given.num_class > 1 && given.num_class != classes) {
    throw InputError("num_class is ", given.num_class, ", but class_count is ", classes);
  }
  settings.push_back({"objective", std::string(chosen.name)});
  settings.push_back({"num_class", std::to_string(chosen.task == Task::kMulticlass ? classes : 0)});
}

// The model's record of the labels, if it needs one.
std::optional<std::string> labels_from(const hornbeam_fit_options& options) {
  if (options.classes == nullptr && options.integer_classes == nullptr) return std::nullopt;
  const auto labels = dictionary_of({.categories = options.classes,
                                     .integer_categories = options.integer_classes,
                                     .category_count = options.class_count},
                                    "the label");
  const auto count_distinct = [](const auto& all) {
    return std::set(all.begin(), all.end()).size();
  };
  if (std::visit(count_distinct, labels->values) < greater<size_t>(options.class_count, 2)) {
    throw InputError("the classes must be at least two, and all different");
  }
  return class_labels_record(*labels);
}

GivenRows rows_of(const hornbeam_data* data, const char* name) {
  return {&required_view(data, name).features, data->field_tables()};
}

FitOptions fit_options(std::vector<Setting> settings, const hornbeam_data& data,
                       const hornbeam_fit_options& given) {
  if (given.class_count > 0) ask_for_classes(given.class_count, settings);
  const int64_t bytes =
      given.statistics_bytes == 0 ? kDefaultStatisticsBytes : given.statistics_bytes;
  if (given.order < HORNBEAM_FOLDS_CHOSEN || given.order > HORNBEAM_FOLDS_CONSECUTIVE)
    throw InputError("order cannot be ", given.order);
  const auto time_columns = list_from(given.time_columns, given.time_column_count, "time_columns");
  std::shared_ptr<const Model> start;
  if (given.start != nullptr)
    booster_of(given.start).inspect([&](const Model& model) {
      start = std::make_shared<const Model>(model);
    });
  return {
      .settings = std::move(settings),
      .rounds = unless_zero(given.rounds),
      .patience = unless_zero(given.stopping_rounds),
      .models = unless_zero(given.models),
      .effort = given.effort == 0 ? 1 : given.effort,
      .statistics_bytes = given.portable != 0 ? 0 : bytes,
      .missing = is_missing(data.missing) ? std::nullopt : std::optional(data.missing),
      .report = [&](const FitProgress& progress) { show(given.progress, given.context, progress); },
      .folds = unless_zero(given.folds),
      .shuffle = given.order == HORNBEAM_FOLDS_CHOSEN
                     ? std::nullopt
                     : std::optional(given.order == HORNBEAM_FOLDS_RANDOM),
      .refit = given.refit != 0,
      .time_columns = {time_columns.begin(), time_columns.end()},
      .seconds = given.time_limit == 0 ? std::nullopt : std::optional(given.time_limit),
      .plan = optional_text(given.plan, "plan").value_or(""),
      .start = start,
      .model_bytes = given.model_bytes == 0 ? std::nullopt : std::optional(given.model_bytes)};
}

TunedFit fit_views(const hornbeam_data& data, const hornbeam_fit_options& given,
                   const FitOptions& options) {
  GivenRows training = rows_of(&data, "data");
  std::map<std::string, Table> keys;
  for (const auto& [name, array] :
       {std::pair("groups", given.groups), std::pair("time", given.times)}) {
    if (array != nullptr) training.fields[name] = &(keys[name] = dense_table(*array, name));
  }
  std::vector<GivenRows> sets;
  for (const auto& set : std::span(given.evaluations, given.evaluation_count))
    sets.push_back(rows_of(set.data, "an evaluation set's data"));
  return fit_tuned(training, sets, options, {});
}

TunedFit fit_stored(const hornbeam_data& data, const hornbeam_fit_options& given,
                    const FitOptions& options) {
  if (given.groups != nullptr || given.times != nullptr)
    throw InputError("groups and times need a view, not stored data");
  std::vector<Matrix*> sets;
  for (const auto& set : std::span(given.evaluations, given.evaluation_count)) {
    sets.push_back(required(set.data, "an evaluation set's data").stored.get());
    if (sets.back() == nullptr)
      throw InputError("with stored training data, the evaluation sets must be stored too");
  }
  return fit_tuned(*data.stored, sets, options, data.environment);
}

// The folds of one call of hornbeam_cross_validate, each with its matrices and its model.
class CrossValidation {
 public:
  CrossValidation(const std::vector<Setting>& settings, const hornbeam_data& data,
                  const hornbeam_cv_options& options)
      : options_(options) {
    if (data.environment.group) throw InputError("cross-validation runs in one process");
    Booster first;
    first.set_params(settings);
    const Params params = first.params();
    environment_.threads = params.nthread;
    const std::shared_ptr<Matrix> source = data.matrix(params.nthread);
    const Splitter splitter(*source->content(), options.stratified != 0,
                            options.keep_order != 0 ? std::nullopt : std::optional(options.seed),
                            params.nthread);
    // Binned once, so that all folds share the bins.
    const auto binned =
        source->content()->has_raw_values() && !params.is_linear()
            ? source->binned(RoundPlan(params).max_bin, nullptr, environment_)->content()
            : source->content();
    rows_ = binned->fields.rows();
    const int32_t count = options.folds == 0 ? 3 : options.folds;
    for (int32_t number = 0; number < greater(count, 1); ++number) {
      Fold rows = splitter.fold(number, count);
      folds_.push_back({first.copy(), matrix_of_fold(*binned, rows.training, environment_),
                        matrix_of_fold(*binned, rows.held_out, environment_),
                        std::move(rows.held_out)});
    }
  }

  std::unique_ptr<OwnedReport> run(int32_t rounds) {
    std::vector<RunMember> members;
    for (const auto& [booster, training, test, rows] : folds_) {
      booster->take_shape_of(*training, environment_);
      members.push_back(
          {booster.get(), training.get(), {{"train", training.get()}, {"test", test.get()}}});
    }
    RunOptions plan{.side_by_side = members_at_once(members, environment_)};
    if (options_.stopping_rounds != 0) {
      plan.stopping = {{options_.stopping_rounds, std::nullopt, 0},
                       "test",
                       optional_text(options_.stopping_metric, "stopping_metric")};
    }
    TrainingRun run(std::move(members), plan, environment_);
    run.train(rounds, {.after_step = [&](int32_t round, const Scores& scores) {
                FitProgress progress{"training", round + 1, (round + 1.0) / rounds};
                if (!scores.empty())
                  std::tie(progress.metric, progress.score) =
                      std::tie(scores.back().metric, scores.back().value);
                show(options_.progress, options_.context, progress);
                return false;
              }});
    const int32_t kept = run.has_stopped_early() ? run.best_rounds() : run.rounds_done();
    return std::make_unique<OwnedReport>(
        kept, static_cast<int32_t>(folds_.size()), curves_of(std::span(run.history()).first(kept)),
        std::vector<Setting>(), options_.predict != 0 ? predict(kept) : nullptr);
  }

 private:
  struct FoldModel {
    std::unique_ptr<Booster> booster;
    std::unique_ptr<Matrix> training;
    std::unique_ptr<Matrix> test;
    std::vector<int64_t> test_rows;
  };

  static std::vector<Curve> curves_of(std::span<const Scores> history) {
    std::vector<Curve> curves;
    for (const Scores& scores : history) {
      for (size_t at = 0; at < scores.size(); ++at) {
        if (at == curves.size()) curves.push_back({scores[at].data, scores[at].metric});
        curves[at].scores.push_back(scores[at].value);
        curves[at].deviations.push_back(scores[at].deviation);
      }
    }
    return curves;
  }

  std::unique_ptr<OwnedResult> predict(int32_t rounds) const {
    Prediction all;
    for (const FoldModel& fold : folds_) {
      const Prediction own = fold.booster->predict(
          *fold.test, {.end_round = rounds, .strict_shape = true}, environment_);
      const int64_t width = own.shape[1];
      all.shape = {rows_, width};
      all.values.ensure(host_memory(), rows_ * width);
      const std::vector<float> values = own.values.to_host();
      for (const float* next = values.data(); const int64_t row : fold.test_rows) {
        std::copy_n(std::exchange(next, next + width), width, all.values.data() + row * width);
      }
    }
    return std::make_unique<OwnedResult>(all);
  }

  hornbeam_cv_options options_;
  Environment environment_;
  int64_t rows_ = 0;
  std::vector<FoldModel> folds_;
};

}  // namespace
}  // namespace hornbeam::capi

using namespace hornbeam;
using namespace hornbeam::capi;

hornbeam_status hornbeam_fit(const hornbeam_parameter* parameters, size_t count,
                             const hornbeam_data* data, const hornbeam_fit_options* options,
                             hornbeam_report** report, hornbeam_model** model) {
  return made(model, [&] {
    const hornbeam_fit_options known = options_from(options);
    const hornbeam_data& rows = required(data, "data");
    const std::optional<std::string> labels = labels_from(known);
    std::vector<std::string> names;
    for (const auto& set : list_from(known.evaluations, known.evaluation_count, "evaluations")) {
      names.push_back(text_from(set.name, "an evaluation set's name"));
    }
    TunedFit fit = (rows.stored ? fit_stored : fit_views)(
        rows, known, fit_options(settings_from(parameters, count), rows, known));
    if (labels || known.start == nullptr) fit.booster->set_attribute(kClassesAttribute, labels);
    std::vector<capi::Curve> curves;
    curves.reserve(fit.curves.size());
    for (ScoreCurve& curve : fit.curves) {
      curves.push_back(
          {names.empty() ? "validation" : names[curve.set], curve.metric, std::move(curve.scores)});
    }
    auto result = model_around(std::move(fit.booster));
    if (report == nullptr) return result;
    const int64_t length = rows.features.rows();
    *report = new OwnedReport(
        fit.rounds, fit.models, std::move(curves), fit.settings,
        fit.out_of_fold.empty()
            ? nullptr
            : result_of_rows(fit.out_of_fold, length, std::ssize(fit.out_of_fold) / length),
        fit.validation ? name_of(*fit.validation) : "", fit.plan);
    return result;
  });
}

hornbeam_status hornbeam_cross_validate(const hornbeam_parameter* parameters, size_t count,
                                        const hornbeam_data* data, int32_t rounds,
                                        const hornbeam_cv_options* options,
                                        hornbeam_report** report) {
  return made(report, [&] {
    return CrossValidation(settings_from(parameters, count), required(data, "data"),
                           options_from(options))
        .run(rounds);
  });
}

void hornbeam_report_free(hornbeam_report* report) { delete static_cast<OwnedReport*>(report); }
