#include "train/tree_totals.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/budget.h"
#include "compute/array_kernel.h"

namespace hornbeam {
namespace {

// Calls use(node, value) for one output of each leaf.
template <class Use>
void for_each_leaf(const Tree& tree, int32_t output, const Use& use) {
  for (int64_t node = 0; node < std::ssize(tree.nodes); ++node) {
    if (tree.nodes[node].is_leaf()) use(node, tree.leaf_values[node * tree.leaf_width + output]);
  }
}

// NaN if any is.
float largest_leaf_of(const Tree& tree) {
  int32_t largest = 0;
  for (int32_t output = 0; output < tree.leaf_width; ++output) {
    for_each_leaf(tree, output, [&](int64_t, float value) {
      largest = greater(largest, bits_as<int32_t>(value) & INT32_MAX);
    });
  }
  return bits_as<float>(largest);
}

// More trees share the cost of a pass over the rows, and each takes a plane of leaves.
int64_t trees_per_pass(const TreeTotals::Work& work) {
  constexpr int64_t kFewest = 4;
  // Ranks may differ in their budgets, and must still make the same calls.
  if (Budget::current() != nullptr || work.is_collective) return kFewest;
  return clamped<int64_t>((1 << 22) / greater<int64_t>(work.rows, 1), kFewest, 64);
}

}  // namespace

void TreeTotals::add_without(const Work& work, std::span<const int32_t> dropped, float shrink) {
  const Model& model = work.model;
  Memory& memory = work.arrays.memory();
  const int64_t values = work.rows * model.outputs();
  if (const double unit = unit_for(model); unit != unit_) {
    totals_.ensure(memory, values);
    memory.fill_zero(totals_.data(), totals_.bytes());
    weights_.clear();
    unit_ = unit;
  }
  weights_.resize(model.trees.size(), 0);
  try {
    std::vector<Reweighing> changes;
    for (int32_t tree = 0; tree < std::ssize(weights_); ++tree) {
      const float weight = model.tree_weight(tree);
      if (weight != weights_[tree]) changes.push_back({tree, weight});
    }
    reweigh(work, std::exchange(changes, {}), false);
    work.arrays.run(AddFixedTotals{totals_.data(), unit_, work.margins}, values);
    for (const int32_t tree : dropped) changes.push_back({tree, weights_[tree] * shrink});
    reweigh(work, std::move(changes), true);
  } catch (...) {
    unit_ = 0;
    throw;
  }
}

// A power of two that follows from the model alone, and seldom changes as that grows.
double TreeTotals::unit_for(const Model& model) {
  double reach = 0x1p-200;
  for (int64_t tree = 0; tree < std::ssize(model.trees); ++tree) {
    if (tree == std::ssize(largest_leaves_))
      largest_leaves_.push_back(largest_leaf_of(model.trees[tree]));
    reach += largest_leaves_[tree] * greater<double>(std::fabs(model.tree_weight(tree)), 1);
  }
  if (!std::isfinite(reach)) {
    throw InputError(
        "dropout cannot use a model with a leaf value or a tree weight that is not finite");
  }
  return std::ldexp(1.0, (std::ilogb(reach) | 3) - 60);
}

void TreeTotals::reweigh(const Work& work, std::vector<Reweighing> changes, bool drops) {
  const auto outputs = [&](const Reweighing& change) {
    return std::pair(work.model.tree_outputs[change.tree],
                     work.model.trees[change.tree].leaf_width);
  };
  std::ranges::stable_sort(changes, {}, outputs);
  for (auto first = changes.begin(); first != changes.end();) {
    const auto last =
        std::find_if(first, first + lesser<int64_t>(changes.end() - first, trees_per_pass(work)),
                     [&](const Reweighing& change) { return outputs(change) != outputs(*first); });
    reweigh_alike(work, {first, last}, drops);
    first = last;
  }
}

// The trees all add to the same outputs.
void TreeTotals::reweigh_alike(const Work& work, std::span<const Reweighing> changes, bool drops) {
  const Model& model = work.model;
  Memory& memory = work.arrays.memory();
  std::vector<int32_t> trees;
  int64_t stride = 0;
  for (const Reweighing& change : changes) {
    trees.push_back(change.tree);
    stride = greater(stride, std::ssize(model.trees[change.tree].nodes));
  }
  leaves_.ensure(memory, std::ssize(trees) * work.rows);
  work.find_leaves(trees, leaves_.data());

  const auto fixed = [per_unit = 1 / unit_](double weight, double value) {
    return static_cast<int64_t>(weight * value * per_unit);
  };
  std::vector<LeafChange> table(trees.size() * stride);
  for (int32_t output = 0; output < model.trees[trees[0]].leaf_width; ++output) {
    for (int64_t index = 0; index < std::ssize(trees); ++index) {
      const float before = weights_[trees[index]];
      for_each_leaf(model.trees[trees[index]], output, [&](int64_t node, float value) {
        table[index * stride + node] = {fixed(changes[index].weight, value) - fixed(before, value),
                                        drops ? before * value : 0};
      });
    }
    const auto uploaded = Buffer<LeafChange>::from_host(memory, table);
    const int64_t plane = (model.tree_outputs[trees[0]] + output) * work.rows;
    work.arrays.run(
        ApplyLeafChanges{leaves_.data(), work.rows, static_cast<int32_t>(trees.size()),
                         uploaded.data(), stride, totals_.data() + plane, work.margins + plane},
        work.rows);
  }
  for (const Reweighing& change : changes) weights_[change.tree] = change.weight;
}

}  // namespace hornbeam
