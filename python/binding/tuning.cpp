#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/unique_ptr.h>

#include "engine.h"
#include "fit/duplicates.h"
#include "native_call.h"
#include "results.h"
#include "settings.h"
#include "tuning/rescaling.h"
#include "tuning/tuned_fit.h"

namespace nb = nanobind;
using nb::literals::operator""_a;

namespace hornbeam {
namespace {

using FeaturesAndFields = std::pair<const Table*, FieldTables>;

GivenRows given_rows(const FeaturesAndFields& rows) { return {rows.first, rows.second}; }

// Returns the booster, the chosen settings, the rounds, the number of models, each statistic's
// columns, and each curve as (set, metric, scores).
nb::tuple fit_with_chosen_params(const FeaturesAndFields& training,
                                 const std::vector<FeaturesAndFields>& evaluation_sets,
                                 const std::vector<Setting>& settings,
                                 std::optional<int32_t> rounds, std::optional<int32_t> patience,
                                 std::optional<int32_t> models, double effort,
                                 int64_t statistics_bytes, std::optional<float> missing,
                                 nb::handle report, const Environment& environment) {
  FitOptions options{settings, rounds, patience, models, effort, statistics_bytes, missing};
  std::vector<GivenRows> sets(evaluation_sets.size());
  std::ranges::transform(evaluation_sets, sets.begin(), given_rows);
  if (!report.is_none()) {
    options.report = [report](const FitProgress& progress) {
      const nb::gil_scoped_acquire gil;
      report(progress.stage, progress.rounds, progress.done, progress.metric, progress.score);
    };
  }
  TunedFit fit =
      without_gil([&] { return fit_tuned(given_rows(training), sets, options, environment); });
  nb::dict chosen;
  for (const Setting& setting : fit.settings) chosen[setting.name.c_str()] = setting.value;
  nb::list curves;
  for (const ScoreCurve& curve : fit.curves) {
    curves.append(nb::make_tuple(curve.set, curve.metric, curve.scores));
  }
  return nb::make_tuple(std::move(fit.booster), chosen, fit.rounds, fit.models, fit.statistics,
                        curves);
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
  module.def("fit_tuned", &fit_with_chosen_params, "training"_a, "evaluation_sets"_a, "settings"_a,
             "rounds"_a.none(), "patience"_a.none(), "models"_a.none(), "effort"_a,
             "statistics_bytes"_a, "missing"_a.none(), "report"_a.none(), "environment"_a);
  const nb::call_guard<NativeCall> native;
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
