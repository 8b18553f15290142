#include "train/margin_cache.h"

#include <algorithm>
#include <utility>

#include "ingest/copy.h"
#include "predict/linear_scorer.h"
#include "train/dropout.h"

namespace hornbeam {

MarginCache::MarginCache(Backend& backend, StoredRows rows, RowFields fields, Translation to_data,
                         std::unique_ptr<const ColumnWalker> walker)
    : backend_(backend),
      rows_(std::move(rows)),
      fields_(std::move(fields)),
      to_data_(std::move(to_data)),
      walker_(std::move(walker)) {}

float* MarginCache::margins(const Model& model, const Objective& objective) {
  std::vector<float> intercept = objective.to_margin(model.base_score);
  // The margins count as invalid until the work below has succeeded.
  int64_t scored = std::exchange(scored_trees_, kNothing);
  if (scored == kNothing || intercept != intercept_ || !has_weights_of(model) ||
      (model.is_linear() && scored != model.rounds())) {
    restart(std::move(intercept));
    if (model.is_linear()) {
      LinearScorer(backend_.memory(), model, to_data_)
          .add_to(backend_.arrays(), rows_for_a_pass(), margins_.data());
    }
    scored = 0;
  }
  if (scored < std::ssize(model.trees)) {
    const PackedForest forest =
        pack_trees(backend_.memory(), model, to_data_, static_cast<int32_t>(scored));
    add_trees(backend_, forest, {0, forest.size()}, rows_for_a_pass(), margins_.data(),
              walker_.get());
  }
  mark_current(model);
  return margins_.data();
}

float* MarginCache::margins_without(const Model& model, const Objective& objective,
                                    std::span<const int32_t> dropped, float shrink) {
  if (dropped.empty() && !has_dropped_trees(model)) return margins(model, objective);
  scored_trees_ = kNothing;
  restart(objective.to_margin(model.base_score));
  if (dropped.size() == model.trees.size()) return margins_.data();
  const TreeTotals::LeafFinder finder = [&](std::span<const int32_t> trees, float* leaves) {
    const PackedForest forest = pack_trees(backend_.memory(), model, to_data_, trees);
    find_leaves(backend_, forest, {0, forest.size()}, rows_for_a_pass(), leaves, walker_.get());
  };
  totals_.add_without(
      {backend_.arrays(), model, fields_.rows, finder, margins_.data(), walker_ != nullptr},
      dropped, shrink);
  return margins_.data();
}

void MarginCache::mark_current(const Model& model) {
  scored_weights_ = model.tree_weights;
  scored_trees_ = model.is_linear() ? model.rounds() : std::ssize(model.trees);
}

void MarginCache::forget() {
  scored_trees_ = kNothing;
  totals_ = {};
}

void MarginCache::leaves_in(const Tree& tree, float* leaves) {
  const Tree translated = to_data_ ? tree_for_data(tree, *to_data_) : tree;
  const WeightedTree only{&translated, 0};
  find_leaves(backend_, PackedForest(backend_.memory(), {&only, 1}), {0, 1}, rows_for_a_pass(),
              leaves, walker_.get());
}

void MarginCache::restart(std::vector<float> intercept) {
  intercept_ = std::move(intercept);
  margins_.ensure(backend_.memory(), fields_.rows * std::ssize(intercept_));
  start_margins(backend_.arrays(), intercept_, fields_, margins_.data());
}

bool MarginCache::has_weights_of(const Model& model) const {
  if (scored_weights_.empty()) return model.tree_weights.empty();
  return std::ranges::mismatch(scored_weights_, model.tree_weights).in1 == scored_weights_.end();
}

Rows MarginCache::rows_for_a_pass() {
  // A training matrix is scored at most once, so its raw values need no room on the GPU. Rows
  // that are scored twice will be scored every round.
  Table* table = std::get_if<Table>(&rows_);
  if (++passes_ == 2 && table != nullptr) *table = move_copied_table(*table, backend_.memory());
  return borrow(rows_);
}

}  // namespace hornbeam
