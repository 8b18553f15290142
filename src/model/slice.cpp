#include "model/slice.h"

#include "base/error.h"

namespace hornbeam {

Model slice_rounds(const Model& model, int32_t first, int32_t end, int32_t step) {
  if (first < 0 || first >= end || end > model.rounds() || step < 1) {
    throw InputError("cannot take rounds ", first, " to ", end, " in steps of ", step,
                     " from a model of ", model.rounds(), " rounds");
  }
  Model slice{.schema = model.schema,
              .objective = model.objective,
              .objective_params = model.objective_params,
              .num_class = model.num_class,
              .num_target = model.num_target,
              .num_parallel_tree = model.num_parallel_tree,
              .boost_from_average = model.boost_from_average,
              .base_score = model.base_score,
              .attributes = model.attributes,
              .derivations = model.derivations,
              .inputs = model.inputs,
              .offsets = model.offsets};
  slice.attributes.erase("best_iteration");
  slice.attributes.erase("best_score");
  for (int64_t round = first; round < end; round += step) {
    for (int32_t tree = model.round_starts[round]; tree < model.round_starts[round + 1]; ++tree) {
      slice.trees.push_back(model.trees[tree]);
      slice.tree_outputs.push_back(model.tree_outputs[tree]);
      if (!model.tree_weights.empty()) slice.tree_weights.push_back(model.tree_weights[tree]);
    }
    slice.round_starts.push_back(static_cast<int32_t>(slice.trees.size()));
  }
  return slice;
}

}  // namespace hornbeam
