#include "train/margin_cache.h"

#include <algorithm>
#include <utility>

#include "ingest/copy.h"

namespace hornbeam {

MarginCache::MarginCache(Backend& backend, StoredRows rows, RowFields fields, Translation to_data)
    : backend_(backend),
      rows_(std::move(rows)),
      fields_(std::move(fields)),
      to_data_(std::move(to_data)) {}

float* MarginCache::margins(const Model& model, const Objective& objective) {
  std::vector<float> intercept = objective.to_margin(model.base_score);
  // Until the work below has succeeded the margins are worth nothing.
  int64_t scored = std::exchange(scored_trees_, kNothing);
  if (scored == kNothing || intercept != intercept_) {
    restart(std::move(intercept));
    scored = 0;
  }
  if (scored < std::ssize(model.trees)) {
    add(pack_trees(backend_.memory(), model, to_data_, static_cast<int32_t>(scored)));
  }
  mark_current(model);
  return margins_.data();
}

float* MarginCache::margins_without(const Model& model, const Objective& objective,
                                    std::span<const int32_t> dropped) {
  if (dropped.empty()) return margins(model, objective);
  std::vector<int32_t> kept;
  for (int32_t tree = 0; tree < std::ssize(model.trees); ++tree) {
    if (!std::ranges::binary_search(dropped, tree)) kept.push_back(tree);
  }
  forget();
  restart(objective.to_margin(model.base_score));
  add(pack_trees(backend_.memory(), model, to_data_, kept));
  return margins_.data();
}

void MarginCache::leaves_in(const Tree& tree, float* leaves) {
  const Tree translated = to_data_ ? tree_for_data(tree, *to_data_) : tree;
  const WeightedTree only{&translated, 0};
  find_leaves(backend_, PackedForest(backend_.memory(), {&only, 1}), {0, 1}, rows_for_a_pass(),
              leaves);
}

void MarginCache::restart(std::vector<float> intercept) {
  intercept_ = std::move(intercept);
  margins_.ensure(backend_.memory(), fields_.rows * std::ssize(intercept_));
  start_margins(backend_.arrays(), intercept_, fields_, margins_.data());
}

void MarginCache::add(const PackedForest& forest) {
  add_trees(backend_, forest, {0, forest.size()}, rows_for_a_pass(), margins_.data());
}

Rows MarginCache::rows_for_a_pass() {
  // A training matrix is scored at most once, so its raw values need no room on the GPU. Rows
  // that are scored twice will be scored every round.
  Table* table = std::get_if<Table>(&rows_);
  if (++passes_ == 2 && table != nullptr) *table = move_copied_table(*table, backend_.memory());
  return borrow(rows_);
}

}  // namespace hornbeam
