#include "model/imported_model.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <unordered_set>

#include "base/error.h"
#include "model/document.h"
#include "model/model_params.h"
#include "params/declarations.h"
#include "params/objectives.h"

namespace hornbeam {
namespace {

// An intercept so many times the largest step would leave float32 too few digits for the steps.
constexpr double kFarIntercept = 256;

// Moves the first round's means to the model's offsets, if labels are far from zero.
void take_offsets(Model& model, std::vector<ImportedTree>& trees, int32_t per_round) {
  if (objective_traits(model.objective).scaling != Scaling::kLocation) return;
  std::vector<double> means(model.outputs());
  double largest_step = 0;
  for (int64_t index = 0; const ImportedTree& tree : trees) {
    const size_t width = tree.shape.leaf_width;
    for (size_t at = 0; at < tree.values.size(); ++at) {
      largest_step = std::max(largest_step, std::abs(tree.values[at] - tree.values[at % width]));
    }
    if (index++ >= per_round) continue;
    for (size_t at = 0; at < width; ++at) means[tree.output + at] += tree.values[at];
  }
  const auto is_far = [&](double mean) { return std::abs(mean) > kFarIntercept * largest_step; };
  if (largest_step == 0 || std::ranges::none_of(means, is_far)) return;
  if (std::ranges::any_of(means, [](double mean) { return std::abs(mean) > FLT_MAX; })) return;
  for (ImportedTree& tree : std::span(trees).first(per_round)) {
    const size_t width = tree.shape.leaf_width;
    // Backwards, so that the root is changed last.
    for (size_t at = tree.values.size(); at-- > 0;) tree.values[at] -= tree.values[at % width];
  }
  model.offsets = std::move(means);
}

Tree in_float32(ImportedTree imported) {
  Tree tree = std::move(imported.shape);
  for (size_t at = 0; const double value : imported.values) {
    if (!(std::abs(value) <= FLT_MAX)) {
      throw InputError("a leaf has the value ", value, ", which float32 cannot hold");
    }
    tree.base_weights.push_back(static_cast<float>(value));
    const bool is_leaf = tree.nodes[at++ / tree.leaf_width].is_leaf();
    tree.leaf_values.push_back(is_leaf ? static_cast<float>(value) : 0);
  }
  return tree;
}

bool zero_and_missing_part(const Model& model, const Tree& tree, const TreeNode& node) {
  if (node.is_leaf()) return false;
  if (node.categorical) {
    return std::ranges::binary_search(tree.categories_of(node), 0) == node.missing_left;
  }
  const RankedColumn* ranked = model.inputs.find_ranked(node.column);
  return ((ranked != nullptr ? ranked->rank_of(0) : 0) < node.threshold) != node.missing_left;
}

}  // namespace

void ImportedTree::branch(int32_t node) {
  const auto left = static_cast<int32_t>(shape.nodes.size());
  shape.nodes[node].left = left;
  shape.nodes[node].right = left + 1;
  shape.nodes.resize(left + 2);
  values.resize(shape.nodes.size() * shape.leaf_width);
}

void ImportedTree::sum_up() {
  const int64_t width = shape.leaf_width;
  for (int64_t at = std::ssize(shape.nodes) - 1; at >= 0; --at) {
    TreeNode& node = shape.nodes[at];
    if (!node.is_leaf()) node.cover = shape.nodes[node.left].cover + shape.nodes[node.right].cover;
    if (!(node.cover >= 0 && node.cover <= FLT_MAX)) {
      throw InputError("the weight of a node's rows is ", node.cover);
    }
    if (node.is_leaf()) continue;
    const double share = node.cover > 0 ? shape.nodes[node.left].cover / double{node.cover} : 0.5;
    for (int64_t output = 0; output < width; ++output) {
      values[at * width + output] = share * values[node.left * width + output] +
                                    (1 - share) * values[node.right * width + output];
    }
  }
}

std::string_view matching_objective(std::span<const ObjectiveMatch> matches,
                                    std::string_view name) {
  for (const auto& [theirs, ours] : matches) {
    if (std::ranges::count(split_words(theirs), name) > 0) return ours;
  }
  return {};
}

void set_imported_objective(Model& model, std::string_view objective, int32_t outputs,
                            std::vector<Setting> parameters) {
  const ObjectiveTraits& traits = objective_traits(objective);
  const bool has_classes = traits.task == Task::kMulticlass;
  const bool takes_several = traits.task != Task::kRanking && !traits.has_levels();
  if (outputs == 1 ? has_classes : !takes_several) {
    throw InputError("its objective cannot have ", outputs, " outputs");
  }
  parameters.push_back({"objective", std::string(objective)});
  parameters.push_back({has_classes ? "num_class" : "num_target", std::to_string(outputs)});
  Params params;
  set_params(params, parameters);
  record_objective(params, model);
  model.num_class = params.num_class;
  model.num_target = params.num_target;
  model.boost_from_average = false;
  model.base_score.assign(outputs, traits.link == Link::kLogit ? 0.5F
                                   : traits.link == Link::kLog ? 1.0F
                                                               : 0.0F);
}

void add_imported_trees(Model& model, std::vector<ImportedTree> trees, int32_t per_round) {
  take_offsets(model, trees, per_round);
  for (ImportedTree& imported : trees) {
    model.tree_outputs.push_back(imported.output);
    const Tree& tree = model.trees.emplace_back(in_float32(std::move(imported)));
    const auto count = static_cast<int32_t>(model.trees.size());
    if (count % per_round == 0) model.round_starts.push_back(count);
    // Both libraries read absent entries as zeros. Sparse rows stay sparse where that is the same.
    for (const TreeNode& node : tree.nodes) {
      model.inputs.absent_is_zero |= zero_and_missing_part(model, tree, node);
    }
  }
}

void check_column_names(const std::vector<std::string>& names) {
  std::unordered_set<std::string_view> seen;
  for (const std::string& name : names) {
    if (!is_utf8(name)) throw InputError("the name of column ", seen.size(), " is not UTF-8");
    if (!seen.insert(name).second) throw InputError("two columns are named '", name, "'");
  }
}

}  // namespace hornbeam
