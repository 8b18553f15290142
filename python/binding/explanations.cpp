#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "booster/explain.h"
#include "engine.h"
#include "native_call.h"
#include "results.h"

namespace nb = nanobind;
using nb::literals::operator""_a;

namespace hornbeam {
namespace {

using RoundRange = std::pair<int32_t, int32_t>;

RowsToExplain rows_of(nb::handle rows) {
  if (nb::isinstance<Matrix>(rows)) return nb::cast<Matrix*>(rows);
  return nb::cast<const Table*>(rows);
}

nb::object shapley_values(Booster& booster, nb::handle data, nb::handle background,
                          bool interactions, bool approximate, RoundRange rounds, bool strict_shape,
                          bool by_name, const Environment& environment) {
  const ExplainOptions options{interactions,  approximate,  rounds.first,
                               rounds.second, strict_shape, by_name};
  const RowsToExplain rows = rows_of(data);
  std::optional<RowsToExplain> others;
  if (!background.is_none()) others = rows_of(background);
  return to_array(
      without_gil([&] { return explain(booster, rows, others, options, environment); }));
}

nb::tuple dependence_on(Booster& booster, nb::handle data,
                        const std::vector<std::pair<int32_t, std::vector<double>>>& given,
                        int32_t resolution, bool margins, RoundRange rounds, bool by_name,
                        const Environment& environment) {
  std::vector<DependenceAxis> axes;
  axes.reserve(given.size());
  for (const auto& [column, grid] : given) axes.push_back({column, grid});
  const DependenceOptions options{margins, resolution, rounds.first, rounds.second, by_name};
  const RowsToExplain rows = rows_of(data);
  Dependence dependence =
      without_gil([&] { return partial_dependence(booster, rows, axes, options, environment); });
  nb::list grids;
  for (DependenceAxis& axis : dependence.axes) grids.append(to_numpy(std::move(axis.grid)));
  return nb::make_tuple(grids, to_array(std::move(dependence.means)));
}

}  // namespace

void bind_explanations(nb::module_& module) {
  module.def("shapley_values", &shapley_values, "booster"_a, "data"_a, "background"_a.none(),
             "interactions"_a, "approximate"_a, "rounds"_a, "strict_shape"_a, "by_name"_a,
             "environment"_a);
  module.def("partial_dependence", &dependence_on);
}

}  // namespace hornbeam
