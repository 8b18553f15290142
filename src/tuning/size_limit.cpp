#include "tuning/size_limit.h"

#include "model/shrink.h"

namespace hornbeam {

// A leaf and its split take about 9 bytes, and pruning then takes a fifth of them away at little
// cost.
double leaves_within(double bytes) { return greater(bytes, 0.0) / 7.5; }

SmallSchedule schedule_within(double leaves, const Convergence& convergence, double step,
                              int32_t trees_per_round) {
  constexpr double kLargestStepForWholeTrees = 0.15;
  constexpr double kLargestStep = 0.5;
  constexpr double kFewestLeaves = 6;
  const double each = leaves / convergence.distance;  // for a step of 1
  if (convergence.leaves_per_round <= each * step) return {step, 0};
  if (const double needed = convergence.leaves_per_round / each;
      needed <= kLargestStepForWholeTrees)
    return {needed, 0};
  step = clamped(kFewestLeaves * trees_per_round / each, greater(step, kLargestStepForWholeTrees),
                 kLargestStep);
  return {step, static_cast<int32_t>(clamped(each * step / trees_per_round, 3.0, 1e6))};
}

void shrink_to_file_size(Booster& booster, int64_t bytes) {
  Model model;
  booster.inspect([&](const Model& whole) { model = whole; });
  shrink_to_size(model, bytes, [](const Model& pruned) {
    return std::ssize(write_model(pruned, ModelFormat::kCompact));
  });
  booster.set_model(std::move(model));
}

}  // namespace hornbeam
