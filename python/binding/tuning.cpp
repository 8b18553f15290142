#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "engine.h"
#include "native_call.h"
#include "tuning/tuned_fit.h"

namespace nb = nanobind;
using nb::literals::operator""_a;

namespace hornbeam {
namespace {

// Returns the booster, the chosen settings, the rounds, the number of models, each statistic's
// columns, and each curve as (set, metric, scores).
nb::tuple fit_with_chosen_params(const Matrix& training,
                                 const std::vector<const Matrix*>& evaluation_sets,
                                 const std::vector<std::pair<std::string, std::string>>& settings,
                                 std::optional<int32_t> rounds, std::optional<int32_t> patience,
                                 std::optional<int32_t> models, double effort,
                                 int64_t statistics_bytes, nb::handle report,
                                 const Environment& environment) {
  FitOptions options{{}, rounds, patience, models, effort, statistics_bytes};
  for (const auto& [name, value] : settings) options.settings.push_back({name, value});
  if (!report.is_none()) {
    options.report = [report](const FitProgress& progress) {
      const nb::gil_scoped_acquire gil;
      report(progress.stage, progress.rounds, progress.done, progress.metric, progress.score);
    };
  }
  TunedFit fit =
      without_gil([&] { return fit_tuned(training, evaluation_sets, options, environment); });
  nb::dict chosen;
  for (const Setting& setting : fit.settings) chosen[setting.name.c_str()] = setting.value;
  nb::list curves;
  for (const ScoreCurve& curve : fit.curves) {
    curves.append(nb::make_tuple(curve.set, curve.metric, curve.scores));
  }
  return nb::make_tuple(std::move(fit.booster), chosen, fit.rounds, fit.models, fit.statistics,
                        curves);
}

}  // namespace

void bind_tuning(nb::module_& module) {
  module.def("fit_tuned", &fit_with_chosen_params, "training"_a, "evaluation_sets"_a, "settings"_a,
             "rounds"_a.none(), "patience"_a.none(), "models"_a.none(), "effort"_a,
             "statistics_bytes"_a, "report"_a.none(), "environment"_a);
}

}  // namespace hornbeam
