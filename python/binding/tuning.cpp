#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/unique_ptr.h>

#include "booster/intervals.h"
#include "engine.h"
#include "fit/duplicates.h"
#include "native_call.h"
#include "results.h"
#include "settings.h"
#include "tuning/rescaling.h"
#include "tuning/tuned_fit.h"

namespace nb = nanobind;

namespace hornbeam {
namespace {

using FeaturesAndFields = std::pair<const Table*, FieldTables>;

GivenRows given_rows(const FeaturesAndFields& rows) { return {rows.first, rows.second}; }

// What a Python function gets: labels, weights, query starts and predictions, each as flat planes.
nb::object call_on_rows(nb::handle function, const RowFields& fields,
                        std::span<const float> predictions) {
  return function(
      to_numpy(fields.labels.to_host()),
      to_numpy((fields.queries() > 0 ? fields.query_weights : fields.weights).to_host()),
      to_numpy(fields.query_starts.to_host()),
      to_numpy(std::vector(predictions.begin(), predictions.end())));
}

// `hooks` is a tuning.Hooks. The functions borrow from it, so that copying them needs no GIL.
FitOptions with_hooks(FitOptions options, nb::handle hooks) {
  const auto hook = [&](const char* name) -> nb::handle { return nb::object(hooks.attr(name)); };
  if (const nb::handle report = hook("report"); !report.is_none()) {
    options.report = [report](const FitProgress& progress) {
      const nb::gil_scoped_acquire gil;
      report(nb::cast(progress, nb::rv_policy::copy));
    };
  }
  for (const nb::handle metric : hook("metrics")) {
    const nb::handle function = nb::object(metric[2]);
    options.metrics.push_back(
        {nb::cast<std::string>(metric[0]), nb::cast<bool>(metric[1]),
         [function](const RowFields& fields, std::span<const float> predictions) {
           const nb::gil_scoped_acquire gil;
           return nb::cast<double>(call_on_rows(function, fields, predictions));
         }});
  }
  if (const nb::handle objective = hook("objective"); !objective.is_none()) {
    options.objective = [objective](const RowFields& fields, std::span<const float> margins,
                                    std::span<GradientPair> out) {
      const nb::gil_scoped_acquire gil;
      const auto [gradients, hessians] = nb::cast<std::pair<Vector<float>, Vector<float>>>(
          call_on_rows(objective, fields, margins));
      if (gradients.size() != out.size() || hessians.size() != out.size()) {
        throw InputError("the objective must return a gradient and a hessian for each margin");
      }
      for (size_t at = 0; at < out.size(); ++at) out[at] = {gradients(at), hessians(at)};
    };
  }
  if (const nb::handle callbacks = hook("callbacks"); !callbacks.is_none()) {
    options.callbacks.before = [callbacks](int32_t round, std::optional<float>& rate) {
      const nb::gil_scoped_acquire gil;
      const nb::object answer = callbacks.attr("before")(round);
      rate = nb::cast<std::optional<float>>(answer[1]);
      return nb::cast<bool>(answer[0]);
    };
    options.callbacks.after = [callbacks](int32_t round, const Scores& scores) {
      const nb::gil_scoped_acquire gil;
      return nb::cast<bool>(callbacks.attr("after")(round, nb::cast(scores, nb::rv_policy::copy)));
    };
  }
  return options;
}

// Returns the booster, the chosen settings, the rounds, the number of models, each statistic's
// columns, each curve as (set, metric, scores), the validation, the plan, the out-of-fold
// values and the weights of the kinds.
nb::tuple as_tuple(TunedFit fit) {
  nb::dict chosen;
  for (const Setting& setting : fit.settings) chosen[setting.name.c_str()] = setting.value;
  nb::list curves;
  for (const ScoreCurve& curve : fit.curves) {
    curves.append(nb::make_tuple(curve.set, curve.metric, curve.scores));
  }
  return nb::make_tuple(std::move(fit.booster), chosen, fit.rounds, fit.models, fit.statistics,
                        curves, std::string(fit.validation ? name_of(*fit.validation) : ""),
                        fit.plan, to_numpy(std::move(fit.out_of_fold)), fit.weights);
}

nb::tuple fit_given_rows(const FeaturesAndFields& training,
                         const std::vector<FeaturesAndFields>& evaluation_sets,
                         const FitOptions& options, nb::handle hooks,
                         const Environment& environment) {
  const FitOptions all = with_hooks(options, hooks);
  std::vector<GivenRows> sets(evaluation_sets.size());
  std::ranges::transform(evaluation_sets, sets.begin(), given_rows);
  return as_tuple(
      without_gil([&] { return fit_tuned(given_rows(training), sets, all, environment); }));
}

nb::tuple fit_stored_rows(Matrix& training, const std::vector<Matrix*>& evaluation_sets,
                          const FitOptions& options, nb::handle hooks,
                          const Environment& environment) {
  const FitOptions all = with_hooks(options, hooks);
  return as_tuple(
      without_gil([&] { return fit_tuned(training, evaluation_sets, all, environment); }));
}

void add_fold(FitOptions& options, const Vector<int64_t>& training,
              const Vector<int64_t>& held_out) {
  const auto copy = [](std::span<const int64_t> rows) {
    return std::vector(rows.begin(), rows.end());
  };
  options.given_folds.push_back({copy(span_of(training)), copy(span_of(held_out))});
}

void start_from(FitOptions& options, Booster& booster) {
  booster.inspect(
      [&](const Model& model) { options.start = std::make_shared<const Model>(model); });
}

nb::object intervals_around(Intervals& intervals, const Vector<double>& predictions,
                            const Table& rows, bool by_name, double coverage,
                            const Environment& environment) {
  return to_numpy(without_gil([&] {
    return intervals.around(span_of(predictions), rows, by_name, coverage, environment);
  }));
}

// `predictions` has a plane for each output.
double score_predictions(const std::string& metric, Booster& booster, const FieldTables& fields,
                         int64_t rows, const Vector<float>& predictions) {
  FieldCollector collector(1);
  collector.add(fields, rows);
  const RowFields checked = collector.replace_in(MatrixFields(rows), 0).on(host_memory());
  const auto planes = Buffer<float>::from_host(host_memory(), span_of(predictions));
  return make_score(metric, booster.params())
      .metric->measure({*make_backend(Device(), 0), single_process()}, checked, planes.data(),
                       static_cast<int32_t>(planes.size() / rows));
}

void make_rescaling(Rescaling* self, const FeaturesAndFields& sample,
                    const std::vector<Setting>& settings, bool portable) {
  const NativeCall call;
  new (self) Rescaling(given_rows(sample), settings, portable);
}

void restore_scale(const Rescaling& rescaling, Booster& booster) {
  Model model;
  booster.inspect([&](const Model& trained) { model = trained; });
  rescaling.restore(model);
  booster.set_model(std::move(model));
}

nb::object originals_in_matrix(const Matrix& matrix) {
  return to_numpy(without_gil([&] { return find_originals(*matrix.content()); }));
}

nb::object originals_in_rows(const FeaturesAndFields& rows) {
  return to_numpy(
      without_gil([&] { return find_originals(*rows.first, Labels::from(rows.second, {})); }));
}

nb::object hashes_of_features(const Table& table, const std::vector<int32_t>& ignored) {
  return to_numpy(without_gil([&] { return feature_hashes(table, ignored); }));
}

}  // namespace

void bind_tuning(nb::module_& module) {
  const nb::call_guard<NativeCall> native;
  nb::class_<FitProgress>(module, "FitProgress")
      .def_ro("stage", &FitProgress::stage)
      .def_ro("rounds", &FitProgress::rounds)
      .def_ro("done", &FitProgress::done)
      .def_ro("metric", &FitProgress::metric)
      .def_ro("score", &FitProgress::score)
      .def_ro("trials", &FitProgress::trials)
      .def_ro("seconds_left", &FitProgress::seconds_left);
  nb::class_<FitOptions>(module, "FitOptions")
      .def(nb::init<>())
      .def("set_parameters",
           [](FitOptions& self, const std::vector<Setting>& all) { self.settings = all; })
      .def_rw("rounds", &FitOptions::rounds)
      .def_rw("patience", &FitOptions::patience)
      .def_rw("models", &FitOptions::models)
      .def_rw("effort", &FitOptions::effort)
      .def_rw("statistics_bytes", &FitOptions::statistics_bytes)
      .def_rw("model_bytes", &FitOptions::model_bytes)
      .def_rw("missing", &FitOptions::missing)
      .def_rw("folds", &FitOptions::folds)
      .def_rw("shuffle", &FitOptions::shuffle)
      .def_rw("refit", &FitOptions::refit)
      .def_rw("time_columns", &FitOptions::time_columns)
      .def_rw("seconds", &FitOptions::seconds)
      .def_rw("plan", &FitOptions::plan)
      .def_rw("added_bytes", &FitOptions::added_bytes)
      .def("add_fold", &add_fold)
      .def("start_from", &start_from, native);
  module.def("fit_tuned", &fit_given_rows);
  module.def("fit_stored", &fit_stored_rows);
  module.attr("MANY_ROWS") = kManyRows;
  module.def("score", &score_predictions, native);
  module.def("score_is_maximized",
             [](const std::string& name) { return score_is_maximized(name); });
  nb::class_<Intervals>(module, "Intervals")
      .def(nb::init<Booster&>(), native)
      .def("around", &intervals_around);
  module.def("why_not_tunable", [](const std::vector<Setting>& settings) {
    Params params{.verbosity = 0};
    set_params(params, settings);
    return why_not_tunable(params);
  });
  nb::class_<Rescaling>(module, "Rescaling")
      .def("__init__", &make_rescaling)
      .def("read", &Rescaling::read, native)
      .def("origin", &Rescaling::origin)
      .def("lone_outlier", &Rescaling::lone_outlier)
      .def("restore", &restore_scale, native);
  module.def("find_originals", &originals_in_matrix);
  module.def("find_originals", &originals_in_rows);
  module.def("feature_hashes", &hashes_of_features);
  module.def("identifier_columns", &identifier_columns, native);
}

}  // namespace hornbeam
