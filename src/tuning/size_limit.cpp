#include "tuning/size_limit.h"

#include "model/model_file.h"

namespace hornbeam {
namespace {

int64_t file_bytes(const Model& model) {
  return std::ssize(write_model(model, ModelFormat::kCompact));
}

}  // namespace

int64_t bytes_beside_trees(const Schema& schema, const Params& params) {
  constexpr int64_t kBytesOfIntervals = 3000;  // of the brief kind, where they matter
  return file_bytes({.schema = {.columns = schema.columns, .names = schema.names}}) +
         (params.traits().task == Task::kRegression ? kBytesOfIntervals : 0);
}

// A leaf and its split take about 9 bytes, and pruning then takes a fifth of them away at little
// cost.
double leaves_within(double bytes) { return greater(bytes, 0.0) / 7.5; }

SmallSchedule schedule_within(double leaves, const Convergence& convergence, double step,
                              int32_t trees_per_round) {
  constexpr double kLargestStepForWholeTrees = 0.15;
  constexpr double kLargestStep = 0.5;
  constexpr double kFewestLeaves = 6;
  constexpr double kLeavesForATree = 2;               // what a tree takes beside its leaves
  const double each = leaves / convergence.distance;  // for a step of 1
  const double whole = convergence.leaves_per_round + kLeavesForATree * trees_per_round;
  if (whole <= each * step) return {step, 0};
  if (whole / each <= kLargestStepForWholeTrees) return {whole / each, 0};
  step = clamped((kFewestLeaves + kLeavesForATree) * trees_per_round / each,
                 greater(step, kLargestStepForWholeTrees), greater(step, kLargestStep));
  return {step,
          static_cast<int32_t>(clamped(each * step / trees_per_round - kLeavesForATree, 4.0, 1e6))};
}

void limit_leaves(Params& params, int32_t max_leaves) {
  if (max_leaves == 0) return;
  params.max_leaves = max_leaves;
  if (!params.is_symmetric()) params.grow_policy = "lossguide";
}

double share_that_fits(Model model, int64_t bytes, double pruned_share) {
  const int64_t whole = file_bytes(model);
  model.trees.clear();
  model.tree_outputs.clear();
  model.round_starts = {0};
  const int64_t rest = file_bytes(model);
  if (rest >= bytes) {
    throw InputError("max_model_size is too small: the columns' names, categories and tables take ",
                     rest, " bytes, where there is room for ", bytes);
  }
  return static_cast<double>(bytes - rest) /
         ((1 - pruned_share) * static_cast<double>(whole - rest));
}

int32_t fewer_rounds(int32_t rounds, double share, const FitOptions& options) {
  if (rounds == 1) throw InputError("max_model_size is too small for even one round of trees");
  const int32_t fewer = clamped(static_cast<int32_t>(share * rounds), 1, rounds - 1);
  if (!options.rounds || options.patience) return fewer;
  throw InputError("max_model_size has room for about ", fewer, " rounds, but n_estimators is ",
                   rounds);
}

}  // namespace hornbeam
