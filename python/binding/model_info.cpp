#include "model/model_info.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "engine.h"
#include "model/schema_match.h"
#include "results.h"
#include "settings.h"

namespace nb = nanobind;
using nb::literals::operator""_a;

namespace hornbeam {
namespace {

// Takes old spellings too, as the parameter does.
ObjectiveTraits traits_named(const std::string& name) {
  Params params{.verbosity = 0};
  set_param(params, "objective", name);
  return params.traits();
}

}  // namespace

void bind_model_info(nb::module_& module) {
  nb::enum_<Task>(module, "Task")
      .value("REGRESSION", Task::kRegression)
      .value("BINARY", Task::kBinary)
      .value("MULTICLASS", Task::kMulticlass)
      .value("RANKING", Task::kRanking)
      .value("COX", Task::kCox)
      .value("AFT", Task::kAft);
  nb::enum_<Link>(module, "Link")
      .value("IDENTITY", Link::kIdentity)
      .value("LOGIT", Link::kLogit)
      .value("LOG", Link::kLog)
      .value("LOG1P", Link::kLog1p)
      .value("SIGN", Link::kSign)
      .value("SOFTMAX", Link::kSoftmax)
      .value("ARGMAX", Link::kArgmax)
      .value("SORTED", Link::kSorted)
      .value("STACKED", Link::kStacked);
  nb::class_<ObjectiveTraits>(module, "ObjectiveTraits")
      .def_ro("name", &ObjectiveTraits::name)
      .def_ro("task", &ObjectiveTraits::task)
      .def_ro("link", &ObjectiveTraits::link)
      .def_ro("metric", &ObjectiveTraits::metric)
      .def_prop_ro("is_classifier", &ObjectiveTraits::is_classifier)
      .def_prop_ro("predicts_log_odds", &ObjectiveTraits::predicts_log_odds)
      .def_prop_ro("has_levels", &ObjectiveTraits::has_levels)
      .def_prop_ro("probability_link", &ObjectiveTraits::probability_link);
  module.def("objective_traits", &traits_named);
  module.def("objective_for_classes", &objective_for_classes, "classes"_a, "wanted"_a.none());

  with_schema(nb::class_<ModelInfo>(module, "ModelInfo"), [](const auto& self) { return &self; })
      .def("positions_among",
           [](const ModelInfo& self, const std::vector<std::string>& names) {
             return match_names(self.schema, names);
           })
      .def_ro("missing", &ModelInfo::missing)
      .def_ro("ranked_columns", &ModelInfo::ranked_columns)
      .def_ro("objective", &ModelInfo::objective)
      .def_ro("outputs", &ModelInfo::outputs)
      .def_ro("classes", &ModelInfo::classes)
      .def_ro("base_score", &ModelInfo::base_score)
      .def_ro("linear_weights", &ModelInfo::linear_weights)
      .def_prop_ro("is_linear", [](const ModelInfo& self) { return !self.linear_weights.empty(); })
      .def_ro("why_not_portable", &ModelInfo::why_not_portable);
  module.attr("CLASSES_ATTRIBUTE") = kClassesAttribute;
}

}  // namespace hornbeam
