#pragma once

#include "compute/split_search.h"

namespace hornbeam {

// The search of a level of a symmetric tree, whose histograms hold running sums. All its heavy
// nodes get the same split: the one whose gains, added in the order of the nodes, are the highest.
// A node gains nothing by a split that would be refused if it were the node's own.
class LevelSearch {
 public:
  HB_PORTABLE LevelSearch(const TreeView& tree, const WaveView& wave)
      : tree_(tree),
        wave_(wave),
        first_(wave.expansions[0].left),
        end_(first_ + wave.expansions[0].children() * wave.size) {
    while (first_ < end_ && !takes_part(first_)) ++first_;
  }

  HB_PORTABLE bool is_empty() const { return first_ == end_; }

  // Calls use(node) for each node that takes part, or for a worker's share of them.
  template <class Use>
  HB_PORTABLE void for_each_node(Use use, int32_t skipped = 0, int32_t step = 1) const {
    for (int32_t node = first_ + skipped; node < end_; node += step) {
      if (takes_part(node)) use(node);
    }
  }

  // The nodes of a level have the same columns on their paths, and share the wave's first mask.
  HB_PORTABLE bool may_use(int32_t index) const {
    return wave_.samples(0, 0, index) && NodeSearch(tree_, first_).allows(index);
  }

  HB_PORTABLE bool has_missing(const BinnedColumn& column) const {
    bool any = false;
    for_each_node([&](int32_t node) { any |= NodeSearch(tree_, node).has_missing(column); });
    return any;
  }

  // Calls use(code) for the column's candidates, or for a worker's share of them. Drawn thresholds
  // are spread evenly over the bins, which hold equal weights of all rows.
  template <class Use>
  HB_PORTABLE void for_each_code(int32_t index, const BinnedColumn& column, Use use,
                                 int32_t skipped = 0, int32_t step = 1) const {
    const bool draws = tree_.rules.draws_thresholds(column);
    const int32_t last = draws ? tree_.rules.random_thresholds : column.bins - 1;
    const double offset = draws ? NodeSearch(tree_, first_).offset_of_draws(index) : 0;
    for (int32_t candidate = skipped; candidate <= last; candidate += step) {
      use(!draws || candidate == 0
              ? candidate + 1
              : 2 + static_cast<int32_t>((candidate - offset) / last * (column.bins - 1)));
    }
  }

  HB_PORTABLE void try_column(int32_t index, const BinnedColumn& column, Split& best,
                              int32_t skipped = 0, int32_t step = 1) const {
    const bool any_missing = has_missing(column);
    const auto attempt = [&](Split split) {
      for_each_node([&](int32_t node) {
        Split own{-__builtin_huge_val()};
        NodeSearch(tree_, node).try_split(split, column, own);
        if (own.exists()) split.gain += own.gain;
      });
      best.keep_better(split);
    };
    for_each_code(
        index, column,
        [&](int32_t code) { for_each_split_at(index, column, code, any_missing, attempt); },
        skipped, step);
  }

  HB_PORTABLE bool accepts(const Split& split) const {
    double score = 0;
    for_each_node([&](int32_t node) { score += NodeSearch(tree_, node).parent_score(); });
    return tree_.rules.accepts(split, score);
  }

  // Gives a node the level's split, which keeps the gain of the whole level.
  HB_PORTABLE void record(int32_t node, const Split& split) const {
    const NodeSearch search(tree_, node);
    const BinnedColumn& column = tree_.binning.columns[split.column];
    tree_.nodes[node].split = split;
    for (int32_t plane = 0; plane < tree_.planes(); ++plane)
      tree_.nodes.left_sums(node)[plane] = search.simple_left_sum(split, column, plane);
    if (!column.categorical) return;
    uint32_t* right_codes = tree_.nodes.right_codes(node);
    for (int32_t word = 0; word < tree_.nodes.category_words; ++word) right_codes[word] = 0;
    set_bit(right_codes, split.code);
    if (!split.missing_left) set_bit(right_codes, 0);
  }

 private:
  HB_PORTABLE bool takes_part(int32_t node) const {
    return tree_.nodes[node].exists() &&
           tree_.is_heavy([&](int32_t plane) { return tree_.nodes.sums(node)[plane]; });
  }

  const TreeView& tree_;
  WaveView wave_;
  int32_t first_;  // that takes part
  int32_t end_;
};

}  // namespace hornbeam
