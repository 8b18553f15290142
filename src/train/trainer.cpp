#include "train/trainer.h"

#include <utility>

#include "base/caller.h"
#include "compute/array_kernel.h"
#include "params/declarations.h"
#include "predict/links.h"
#include "train/dropout.h"
#include "train/model_setup.h"
#include "train/rows/field_checks.h"

namespace hornbeam {
namespace {

// The trees of a forest share one step.
float step_per_tree(const Params& params) {
  return params.learning_rate / static_cast<float>(params.num_parallel_tree);
}

// One plane at a time saves memory and stays in a CPU's cache. A GPU would pay for more launches.
bool takes_planes_singly(const Context& context, const Objective& objective) {
  return objective.gives_planes_singly() && !context.memory().traits().launches_are_costly;
}

// Base margins take the intercept's place in training, so any other would be added only to the
// predictions for rows that have none.
std::vector<float> score_of_zero_margins(const Context& context, const Objective& objective,
                                         const Model& model) {
  const auto margins = Buffer<float>::zeros(context.memory(), model.outputs());
  // The base score of classes is on the scale of their margins.
  if (model.num_class <= 1) {
    apply_link(context.arrays(), objective.traits().link, {margins.data(), 1, model.outputs()},
               margins.data());
  }
  return margins.to_host();
}

struct NewTree {
  Tree tree;
  int32_t output;
};

template <class T>
void make_room(std::vector<T>& values, size_t more) {
  const size_t needed = values.size() + more;
  if (needed > values.capacity()) values.reserve(2 * needed);
}

void append_round(std::vector<NewTree> trees, Model& model) {
  // With room made first, running out of memory cannot leave half a round.
  make_room(model.trees, trees.size());
  make_room(model.tree_outputs, trees.size());
  make_room(model.tree_weights, model.trees.size() + trees.size() - model.tree_weights.size());
  make_room(model.round_starts, 1);
  for (NewTree& added : trees) {
    model.trees.push_back(std::move(added.tree));
    model.tree_outputs.push_back(added.output);
  }
  model.round_starts.push_back(static_cast<int32_t>(model.trees.size()));
}

void record_state(const Objective& objective, Model& model) {
  for (auto& [name, value] : objective.state()) model.objective_params[name] = std::move(value);
}

}  // namespace

RoundPlan::RoundPlan(const Params& params)
    : max_bin(params.tree_method == "exact" ? kLargestMaxBin : params.max_bin) {
  for (const std::string_view name : split_words(params.updater, ", ")) {
    revisions.push_back(name == "refresh" ? Revision::kRefresh : Revision::kPrune);
  }
  if (grows() && params.process_type == "update") {
    throw InputError("process_type=update needs an updater: refresh, prune or both");
  }
  if (!grows() && params.process_type != "update") {
    throw InputError("updater=", params.updater,
                     " only changes existing trees: set process_type=update");
  }
}

Trainer::Trainer(const Context& context, const Params& params, const Model& model,
                 MarginCache& cache, std::optional<GrowingSet> growing)
    : context_(context),
      plan_(params),
      cache_(cache),
      objective_(make_objective(params)),
      leaf_width_(params.multi_strategy == "multi_output_tree" ? model.outputs() : 1),
      held_outputs_(plan_.grows() && takes_planes_singly(context, *objective_) ? leaf_width_
                                                                               : model.outputs()),
      gradients_(context.memory(), cache.fields().rows * held_outputs_) {
  objective_->restore_state(model.objective_params);
  if (!growing) return;
  const int32_t columns = growing->binned.binning->data_columns;
  Params growth = growing->to_data ? params_for_data(params, *growing->to_data, columns) : params;
  growth.max_bin = plan_.max_bin;
  grower_.emplace(context, growing->binned, growth, leaf_width_,
                  std::move(growing->feature_weights), cache.fields().runs);
  to_model_ = std::move(growing->to_model);
}

void Trainer::grow_round(const Params& params, const GivenGradients* given, Model& model) {
  if (given == nullptr) check_labels(model);
  if (model.trees.empty() && params.base_score.empty()) {
    if (has_base_margins(context_, cache_.fields())) {
      model.base_score = score_of_zero_margins(context_, *objective_, model);
    } else if (given == nullptr && params.boost_from_average) {
      model.base_score = objective_->estimate_base_score(context_, cache_.fields());
    }
  }
  const std::vector<int32_t> dropped = choose_dropped_trees(params, model);
  // The grower knows each row's leaf, so it can keep the margins current for next to nothing.
  const bool grower_scores = dropped.empty() && !has_dropped_trees(model);
  float* margins =
      given == nullptr || grower_scores
          ? cache_.margins_without(model, *objective_, dropped, shrink_of_dropped(params, dropped))
          : nullptr;

  std::vector<NewTree> trees;
  for (int32_t output = 0; output < model.outputs(); output += leaf_width_) {
    const int64_t rows = cache_.fields().rows;
    if (output % held_outputs_ == 0) set_gradients(given, margins, model, output);
    for (int32_t parallel = 0; parallel < params.num_parallel_tree; ++parallel) {
      poll_interrupt();
      Tree tree = grower_->grow({.gradients = gradients_.data() + output % held_outputs_ * rows,
                                 .round = model.rounds(),
                                 .index = static_cast<int32_t>(trees.size()),
                                 .learning_rate = step_per_tree(params),
                                 .margins = grower_scores ? margins + output * rows : nullptr});
      if (to_model_) tree = tree_for_data(tree, *to_model_);
      trees.push_back({std::move(tree), output});
    }
  }
  append_round(std::move(trees), model);
  weigh_last_round(params, dropped, model);
  record_state(*objective_, model);
  if (grower_scores) cache_.mark_current(model);
}

void Trainer::revise_round(const Params& params, const GivenGradients* given, const Model& original,
                           Model& model) {
  const int32_t round = model.rounds();
  if (round >= original.rounds()) {
    throw InputError("process_type=update has no trees left to revise: the model had ",
                     original.rounds(), " rounds");
  }
  if (given == nullptr) check_labels(model);
  set_gradients(given, given == nullptr ? cache_.margins_without(model, *objective_) : nullptr,
                model);

  const int32_t end = original.round_starts[round + 1];
  std::vector<NewTree> trees;
  for (int32_t number = original.round_starts[round]; number < end; ++number) {
    poll_interrupt();
    trees.push_back({original.trees[number], original.tree_outputs[number]});
    revise(params, trees.back().output, trees.back().tree);
  }
  append_round(std::move(trees), model);
  record_state(*objective_, model);
  if (!original.tree_weights.empty()) {
    model.tree_weights.assign(original.tree_weights.begin(), original.tree_weights.begin() + end);
  }
}

void Trainer::check_labels(const Model& model) {
  if (labels_checked_) return;
  const RowFields& fields = cache_.fields();
  objective_->check(context_, fields);
  const int32_t label_columns = label_columns_of(context_, fields);
  const int32_t outputs = objective_->outputs(label_columns);
  if (outputs != model.outputs()) {
    throw InputError("the model has ", model.outputs(), " outputs, but ", model.objective,
                     " gives ", outputs, " for labels of width ", label_columns,
                     ": check objective, num_class and num_target");
  }
  labels_checked_ = true;
}

void Trainer::set_gradients(const GivenGradients* given, const float* margins, const Model& model,
                            int32_t first_output) {
  const RowFields& fields = cache_.fields();
  if (given != nullptr) {
    const int64_t first = first_output * fields.rows;
    context_.arrays().run(PairUpGradients{given->gradients.data() + first,
                                          given->hessians.data() + first, gradients_.data()},
                          gradients_.size());
  } else if (held_outputs_ < model.outputs()) {
    objective_->gradients_of(context_, fields, margins, first_output, gradients_.data());
  } else {
    objective_->gradients(context_, fields, margins, model.rounds(), gradients_.data());
  }
}

void Trainer::revise(const Params& params, int32_t output, Tree& tree) {
  for (const RoundPlan::Revision revision : plan_.revisions) {
    if (revision == RoundPlan::Revision::kPrune) {
      tree = pruned(tree, params, step_per_tree(params));
    } else {
      const GradientPair* gradients = gradients_.data() + output * cache_.fields().rows;
      refresh(sum_by_leaf(context_, cache_, tree, gradients), params, step_per_tree(params), tree);
    }
  }
}

}  // namespace hornbeam
