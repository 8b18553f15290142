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

// XGBoost adds a linear model's first base score to every output, so the biases hold the rest.
void start_biases(const Objective& objective, const std::vector<float>& base_score, Model& model) {
  const std::vector<float> wanted = objective.to_margin(base_score);
  std::ranges::fill(model.base_score, float{base_score.front()});
  std::ranges::transform(wanted, objective.to_margin(model.base_score),
                         model.linear_weights.end() - model.outputs(), std::minus());
}

int32_t projected_outputs(const Params& params, int32_t leaf_width) {
  if (params.multi_projection_ratio == 1) return 0;
  if (leaf_width == 1) {
    throw InputError(
        "multi_projection_ratio needs several outputs, and multi_strategy=multi_output_tree");
  }
  if (params.has_monotone_constraints()) {
    throw InputError("multi_projection_ratio cannot keep monotone_constraints");
  }
  const auto kept =
      static_cast<int32_t>(params.multi_projection_ratio * static_cast<float>(leaf_width));
  if (kept == 0)
    throw InputError("multi_projection_ratio must keep at least one of the ", leaf_width,
                     " outputs");
  return kept;
}

bool refits_leaves(const Params& params) {
  if (!params.leaves_from_all_rows || params.subsample == 1) return false;
  if (params.has_monotone_constraints())
    throw InputError("leaves_from_all_rows cannot keep monotone_constraints");
  return true;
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
  if (params.is_linear()) {
    if (params.process_type == "default" &&
        (params.updater.empty() || is_linear_updater(params.updater)))
      return;
    throw InputError(
        "the updaters of gblinear are shotgun and coord_descent, with process_type=default");
  }
  if (is_linear_updater(params.updater))
    throw InputError("updater=", params.updater, " needs booster=gblinear");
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
      projected_outputs_(growing ? projected_outputs(params, leaf_width_) : 0),
      refits_leaves_(growing && (refits_leaves(params) || projected_outputs_ > 0)),
      most_growers_(
          growing && !refits_leaves_ && context.all_ranks().size() == 1 &&
                  Budget::current() == nullptr
              ? context.backend.trees_at_once(growing->binned, trees_in_round(params, model))
              : 1),
      held_outputs_(growing && most_growers_ == 1 && takes_planes_singly(context, *objective_)
                        ? leaf_width_
                        : model.outputs()),
      gradients_(context.memory(), cache.fields().rows * held_outputs_),
      projected_(context.memory(), cache.fields().rows * projected_outputs_) {
  objective_->restore_state(model.objective_params);
  if (params.is_linear())
    linear_.emplace(context, model, cache.rows(), cache.to_data(), cache.fields());
  if (!growing) return;
  const int32_t columns = growing->binned.binning->data_columns;
  Params growth = growing->to_data ? params_for_data(params, *growing->to_data, columns) : params;
  growth.max_bin = plan_.max_bin;
  // A gain is a sum over the outputs that the search sees.
  if (projected_outputs_ > 0)
    growth.min_split_loss *=
        static_cast<float>(projected_outputs_) / static_cast<float>(leaf_width_);
  const auto add_grower = [&](Backend& backend) {
    growers_.emplace_back(Context{backend, context.group, context.column_group}, growing->binned,
                          growth, projected_outputs_ > 0 ? projected_outputs_ : leaf_width_,
                          growing->feature_weights, cache.fields().runs);
  };
  add_grower(context.backend);
  if (const int wanted = growers_wanted(trees_in_round(params, model)); wanted > 1) {
    growers_.clear();
    while (std::ssize(growers_) < wanted) {
      Backend* own = shares_.emplace_back(context.backend.share_for(wanted)).get();
      add_grower(own != nullptr ? *own : context.backend);
    }
  }
  to_model_ = std::move(growing->to_model);
}

int64_t Trainer::trees_in_round(const Params& params, const Model& model) const {
  return int64_t{params.num_parallel_tree} * (model.outputs() / leaf_width_);
}

// Needs the first grower, to learn how much memory each takes.
int Trainer::growers_wanted(int64_t trees) const {
  constexpr int64_t kMostBytes = int64_t{4} << 30;
  if (most_growers_ == 1) return 1;
  const int64_t room = lesser(kMostBytes, context_.memory().available_bytes() / 16);
  const int64_t most = clamped<int64_t>(room / growers_.front().bytes(), 1, most_growers_);
  // No more than are needed for that number of turns.
  return static_cast<int>(ceil_div(trees, ceil_div(trees, most)));
}

void Trainer::grow_round(const Params& params, const GivenGradients* given, Model& model) {
  if (given == nullptr) check_labels(model);
  if (!model.has_learnt() && params.base_score.empty()) {
    if (has_base_margins(context_, cache_.fields())) {
      model.base_score = score_of_zero_margins(context_, *objective_, model);
    } else if (given == nullptr && params.boost_from_average) {
      model.base_score = objective_->estimate_base_score(context_, cache_.fields());
    }
  }
  if (linear_) {
    if (!model.has_learnt() && !has_base_margins(context_, cache_.fields())) {
      start_biases(*objective_, params.base_score.size() > 1 ? params.base_score : model.base_score,
                   model);
    }
    set_gradients(given, given == nullptr ? cache_.margins(model, *objective_) : nullptr, model);
    std::vector<float> weights = linear_->next_weights(params, model, gradients_.data());
    append_round({}, model);
    model.linear_weights = std::move(weights);
    return record_state(*objective_, model);
  }
  const std::vector<int32_t> dropped = choose_dropped_trees(params, model);
  // The grower knows each row's leaf, so it can keep the margins current for next to nothing.
  // But the trees of one output must add to them in order.
  const bool grower_scores = dropped.empty() && !has_dropped_trees(model) &&
                             (growers_.size() == 1 || params.num_parallel_tree == 1);
  float* margins =
      given == nullptr || grower_scores
          ? cache_.margins_without(model, *objective_, dropped, shrink_of_dropped(params, dropped))
          : nullptr;

  const int64_t rows = cache_.fields().rows;
  const int32_t parallel = params.num_parallel_tree;
  std::vector<NewTree> trees(trees_in_round(params, model));
  const int64_t held_trees = int64_t{parallel} * (held_outputs_ / leaf_width_);
  for (int64_t first = 0; first < std::ssize(trees); first += held_trees) {
    const auto output_of = [&](int64_t index) {
      return static_cast<int32_t>(index / parallel * leaf_width_);
    };
    set_gradients(given, margins, model, output_of(first));
    const auto grow_tree = [&](int64_t task, int grower) {
      const int32_t output = output_of(first + task);
      const TreeRequest request{.gradients = gradients_.data() + output % held_outputs_ * rows,
                                .round = model.rounds(),
                                .index = static_cast<int32_t>(first + task),
                                .learning_rate = step_per_tree(params),
                                .margins = grower_scores ? margins + output * rows : nullptr};
      trees[first + task] = {
          refits_leaves_ ? grow_and_refit(params, request) : grow(request, grower), output};
    };
    context_.memory().run_side_by_side(static_cast<int>(growers_.size()), held_trees, grow_tree);
  }
  append_round(std::move(trees), model);
  weigh_last_round(params, dropped, model);
  record_state(*objective_, model);
  if (grower_scores) cache_.mark_current(model);
}

Tree Trainer::grow(const TreeRequest& request, int grower) {
  Tree tree = growers_[grower].grow(request);
  if (to_model_) return tree_for_data(tree, *to_model_);
  return tree;
}

// SketchBoost (Iosipoi and Vakhrushev, 2022): splits come from a few random mixtures of the
// outputs.
const GradientPair* Trainer::project(const Params& params, const TreeRequest& request) {
  const int64_t rows = cache_.fields().rows;
  const RandomKey key =
      RandomKey(params.seed, Draw::kProjection).child(request.round).child(request.index);
  std::vector<float> signs(int64_t{projected_outputs_} * leaf_width_);
  for (int64_t at = 0; at < std::ssize(signs); ++at)
    signs[at] = key.child(at).uniform() < 0.5 ? -1 : 1;
  const auto on_device = Buffer<float>::from_host(context_.memory(), signs);
  for (int64_t plane = 0; plane < projected_outputs_; ++plane) {
    context_.arrays().run(
        MixGradients{request.gradients, rows, leaf_width_, on_device.data() + plane * leaf_width_,
                     projected_.data() + plane * rows},
        rows);
  }
  return projected_.data();
}

// Splits from some of the rows or outputs, and then leaf values from all of them.
Tree Trainer::grow_and_refit(const Params& params, const TreeRequest& request) {
  const int64_t rows = cache_.fields().rows;
  leaves_.ensure(context_.memory(), rows);
  Tree tree =
      grow({.gradients = projected_outputs_ > 0 ? project(params, request) : request.gradients,
            .round = request.round,
            .index = request.index,
            .leaves = leaves_.data()});
  tree.leaf_width = leaf_width_;
  tree.leaf_values.assign(tree.nodes.size() * leaf_width_, 0);
  tree.base_weights = tree.leaf_values;
  Params refitting = params;
  refitting.refresh_leaf = true;
  refresh(sum_by_leaf(context_, tree, leaves_.data(), request.gradients, rows), refitting,
          request.learning_rate, tree);
  if (request.margins == nullptr) return tree;
  const auto values = Buffer<float>::from_host(context_.memory(), tree.leaf_values);
  for (int64_t output = 0; output < leaf_width_; ++output) {
    context_.arrays().run(AddLeafValues<float>{leaves_.data(), values.data() + output, leaf_width_,
                                               request.margins + output * rows},
                          rows);
  }
  return tree;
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
      const int64_t rows = cache_.fields().rows;
      leaves_.ensure(context_.memory(), rows);
      cache_.leaves_in(tree, leaves_.data());
      refresh(sum_by_leaf(context_, tree, leaves_.data(), gradients_.data() + output * rows, rows),
              params, step_per_tree(params), tree);
    }
  }
}

}  // namespace hornbeam
