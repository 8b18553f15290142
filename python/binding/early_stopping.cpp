#include "fit/early_stopping.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "engine.h"

namespace nb = nanobind;
using nb::literals::operator""_a;

namespace hornbeam {
namespace {

nb::tuple state_after(const StoppingRule& rule, std::optional<double> best_score,
                      int64_t rounds_since_best, const std::string& data, const std::string& metric,
                      int32_t round, double score) {
  const StoppingState now =
      rule.after({best_score, rounds_since_best}, {data, metric, round, score});
  return nb::make_tuple(now.best_score, now.rounds_since_best, now.stops, now.attributes);
}

}  // namespace

void bind_early_stopping(nb::module_& module) {
  nb::class_<StoppingRule>(module, "StoppingRule")
      .def(nb::init<int64_t, std::optional<bool>, double>(), "rounds"_a, "maximize"_a.none(),
           "min_delta"_a)
      .def("after", &state_after, "best_score"_a.none(), "rounds_since_best"_a, "data"_a,
           "metric"_a, "round"_a, "score"_a);
}

}  // namespace hornbeam
