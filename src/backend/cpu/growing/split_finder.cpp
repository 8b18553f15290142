#include "backend/cpu/growing/split_finder.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "backend/cpu/growing/running_sums.h"

namespace hornbeam::cpu {

void SplitFinder::start_wave(const TreeView& tree, const WaveView& wave, bool wide) {
  tree_ = tree;
  wave_ = wave;
  wide_ = wide;
  bests_ = std::vector<Bests>(wave.size);
}

void SplitFinder::finish_wave() {
  const int64_t grain = tree_.nodes.category_words > 8 ? 1 : 256;
  machine_.threads.run_ranges(wave_.size, grain, [&](int64_t begin, int64_t end, int) {
    for (int64_t number = begin; number < end; ++number) {
      const Expansion& expansion = wave_.expansions[number];
      for (int32_t side = 0; side < expansion.children(); ++side) {
        const Best& best = bests_[number].children[side];
        if (best.split.exists()) record(expansion.left + side, best);
      }
    }
  });
}

void SplitFinder::record(int32_t node, const Best& best) const {
  const NodeSearch search(tree_, node);
  const Split& split = best.split;
  if (!search.accepts(split)) return;
  tree_.nodes[node].split = split;
  GradientSum* left_sums = tree_.nodes.left_sums(node);
  const BinnedColumn& column = tree_.binning.columns[split.column];
  if (!column.categorical) {
    for (int32_t plane = 0; plane < tree_.planes(); ++plane) {
      left_sums[plane] =
          tree_.planes() == 1 ? best.left : search.simple_left_sum(split, column, plane);
    }
    return;
  }
  uint32_t* right_codes = tree_.nodes.right_codes(node);
  std::fill_n(right_codes, tree_.nodes.category_words, 0);
  for (int32_t code = 0; code <= column.bins; ++code) {
    if (search.sends_right(split, column, code)) set_bit(right_codes, code);
  }
  for (int32_t plane = 0; plane < tree_.planes(); ++plane) {
    left_sums[plane] = search.category_left_sum(column, plane, 0, 1);
  }
}

// NOLINTNEXTLINE(*-member-init): the scratch space is written before it is read
SplitFinder::Search::Search(SplitFinder& finder, int32_t number)
    : finder_(finder),
      tree_(finder.tree_),
      number_(number),
      expansion_(finder.wave_.expansions[number]),
      nodes_{NodeSearch(tree_, expansion_.left),
             NodeSearch(tree_, expansion_.left + expansion_.children() - 1)},
      thresholds_{{{finder.machine_.simd, finder.wide_, tree_, nodes_[0]},
                   {finder.machine_.simd, finder.wide_, tree_, nodes_[1]}}} {
  // Starting from the best split of other threads rules out more, and cannot change the winner.
  const std::lock_guard lock(finder.bests_[number]);
  best_ = finder.bests_[number].children;
}

void SplitFinder::Search::finish() {
  Bests& shared = finder_.bests_[number_];
  const std::lock_guard lock(shared);
  for (size_t side = 0; side < 2; ++side) {
    if (best_[side].split.beats(shared.children[side].split)) shared.children[side] = best_[side];
  }
}

bool SplitFinder::Search::may_use(int32_t side, int32_t column) const {
  return finder_.wave_.samples(number_, side, column) && nodes_[side].allows(column);
}

SplitFinder::Search::Running SplitFinder::Search::complete(const SearchItem& item,
                                                           const GradientSum* fresh, bool keep) {
  Running slots{};
  Running running{};
  for (int32_t side = 0; side < expansion_.children(); ++side) {
    slots[side] = tree_.histogram(tree_.nodes[expansion_.left + side].slot) + item.first_cell;
    running[side] = keep ? slots[side] : scratch_[side].data();
  }
  if (tree_.planes() > 1) {
    accumulate_column(tree_, expansion_, tree_.binning.columns[item.column]);
    return running;
  }
  for (int32_t side = 0; side < expansion_.children(); ++side) {
    if (!tree_.nodes[expansion_.left + side].built) continue;
    const bool derives =
        expansion_.children() == 2 && !tree_.nodes[expansion_.left + 1 - side].built;
    const Accumulation cells{fresh != nullptr ? fresh : slots[side], running[side],
                             derives ? slots[1 - side] : nullptr,
                             derives ? running[1 - side] : nullptr, item.cells};
    if (item.run != nullptr) {
      accumulate_columns(cells, item.run->continues.data());
    } else {
      accumulate_column(finder_.machine_.simd, cells);
    }
  }
  return running;
}

void SplitFinder::Search::search(const SearchItem& item, const GradientSum* fresh) {
  const BinnedColumn& column = tree_.binning.columns[item.column];
  const bool is_simple = tree_.planes() == 1 && !column.categorical;
  const Running running = complete(
      item, fresh, !expansion_.is_last || !is_simple || item.cells > ColumnRun::kMostCells);
  if (tree_.rules.symmetric) return;
  for (int32_t side = 0; side < expansion_.children(); ++side) {
    if (!thresholds_[side].can_split() && tree_.rules.outputs == 1) continue;
    if (item.run != nullptr) {
      search_run(side, item, running[side]);
    } else if (!may_use(side, item.column)) {
      continue;
    } else if (is_simple) {
      search_thresholds(side, item.column, running[side]);
    } else if (tree_.rules.ranks_categories(column)) {
      ranked_.search(nodes_[side], tree_.planes(), item.column, column, best_[side].split);
    } else if (tree_.rules.outputs > 1) {
      nodes_[side].try_column(item.column, column, best_[side].split);
    } else {
      thresholds_[side].search(nodes_[side], item.column, column, best_[side].split);
    }
  }
}

void SplitFinder::Search::search_thresholds(int32_t side, int32_t index,
                                            const GradientSum* running) {
  BinnedColumn column = tree_.binning.columns[index];
  column.first_cell = 0;
  const NodeSearch node = nodes_[side].reading(running);
  Best& best = best_[side];
  thresholds_[side].search(node, index, column, best.split);
  if (best.split.column == index) best.left = node.simple_left_sum(best.split, column, 0);
}

void SplitFinder::Search::search_run(int32_t side, const SearchItem& item,
                                     const GradientSum* running) {
  constexpr int32_t kBlock = 64;
  const ColumnRun& run = *item.run;
  std::array<GradientSum, kBlock> sums;  // NOLINT(*-member-init): written before it is read
  int32_t searched = -1;
  for (int32_t first = 0; first < std::ssize(run.sides); first += kBlock) {
    const int32_t count = lesser(kBlock, static_cast<int32_t>(run.sides.size()) - first);
    for (int32_t i = 0; i < count; ++i) {
      sums[i] = running[run.sides[first + i].to] - running[run.sides[first + i].from];
    }
    if (!thresholds_[side].might_win(sums.data(), count, {}, best_[side].split)) continue;
    for (const int32_t index : std::span(run.columns).subspan(first, count)) {
      if (std::exchange(searched, index) == index) continue;
      if (!finder_.plan_.uses(index) || !may_use(side, index)) continue;
      search_thresholds(side, index,
                        running + (tree_.binning.columns[index].first_cell - item.first_cell));
    }
  }
}

}  // namespace hornbeam::cpu
