#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unique_ptr.h>

#include "engine.h"
#include "fit/splitter.h"
#include "fit/training_run.h"
#include "native_call.h"
#include "results.h"

namespace nb = nanobind;
using nb::literals::operator""_a;

namespace hornbeam {
namespace {

nb::tuple state_after(const StoppingRule& rule, std::optional<double> best_score,
                      int64_t rounds_since_best, const Score& score, int32_t round) {
  const StoppingState now = rule.after({best_score, rounds_since_best}, score, round);
  return nb::make_tuple(now.best_score, now.rounds_since_best, now.stops, now.attributes);
}

void train(const std::vector<RunMember>& members, int32_t rounds, const RunHooks& hooks,
           const std::vector<Scores>& saved, const Environment& environment) {
  const bool calls_python = hooks.add_round || hooks.score_member;
  const RunOptions options{.side_by_side =
                               calls_python ? 1 : members_at_once(members, environment)};
  TrainingRun(members, options, environment).train(rounds, hooks, saved);
}

Scores evaluate(const std::vector<RunMember>& members, const RunHooks& hooks,
                const Environment& environment) {
  return TrainingRun(members, {}, environment).evaluate(hooks);
}

nb::tuple fold_of(const Splitter& splitter, int32_t number, int32_t folds) {
  Fold fold = without_gil([&] { return splitter.fold(number, folds); });
  return nb::make_tuple(to_numpy(std::move(fold.training)), to_numpy(std::move(fold.held_out)));
}

// `batches()` gives an iterator of (strata, hashes).
bool split_by_content(StreamSplitter& splitter, const nb::callable& batches) {
  return splitter.split_by_content([&](const StreamSplitter::Visit& visit) {
    for (const nb::handle batch : batches()) {
      visit(span_of(nb::cast<Vector<int64_t>>(batch[0])),
            span_of(nb::cast<Vector<uint64_t>>(batch[1])));
    }
  });
}

}  // namespace

void bind_fit(nb::module_& module) {
  const nb::call_guard<NativeCall> native;
  nb::class_<Score>(module, "Score")
      .def(nb::init<std::string, std::string, double>())
      .def_ro("data", &Score::data)
      .def_ro("metric", &Score::metric)
      .def_ro("value", &Score::value)
      .def_ro("deviation", &Score::deviation);
  module.def("is_maximized", &is_maximized);
  nb::class_<StoppingRule>(module, "StoppingRule")
      .def(nb::init<int64_t, std::optional<bool>, double>())
      .def("after", &state_after);
  nb::class_<RunMember>(module, "RunMember")
      .def(nb::init<Booster*, Matrix*, decltype(RunMember::evaluation_sets)>(), "booster"_a,
           "training"_a.none(), "evaluation_sets"_a, nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>(),
           nb::keep_alive<1, 4>());
  nb::class_<RunHooks>(module, "RunHooks")
      .def(nb::init<>())
      .def_rw("before_step", &RunHooks::before_step)
      .def_rw("add_round", &RunHooks::add_round)
      .def_rw("score_member", &RunHooks::score_member)
      .def_rw("after_step", &RunHooks::after_step);
  module.def("train", &train, native);
  module.def("evaluate", &evaluate, native);

  nb::class_<Splitter>(module, "Splitter")
      .def(
          "__init__",
          [](Splitter* self, const Matrix& rows, bool stratified, std::optional<uint32_t> seed,
             const Environment& environment) {
            new (self) Splitter(*rows.content(), stratified, seed, environment.threads);
          },
          native)
      .def("fold", &fold_of);
  module.def(
      "matrix_of_fold",
      [](const Matrix& matrix, const Vector<int64_t>& rows, const Environment& environment) {
        return matrix_of_fold(*matrix.content(), span_of(rows), environment);
      },
      native);
  nb::class_<StreamSplitter>(module, "StreamSplitter")
      .def(nb::init<std::vector<int64_t>, double>())
      .def("copy", [](const StreamSplitter& self) { return self; })
      .def_prop_ro("is_empty", &StreamSplitter::is_empty)
      .def("split_by_content", &split_by_content)
      .def("mark",
           [](StreamSplitter& self, const Vector<int64_t>& strata, const Vector<uint64_t>& keys) {
             return to_numpy(self.mark(span_of(strata), span_of(keys)));
           });
}

}  // namespace hornbeam
