#include "backend/cpu/split_finder.h"

#include <algorithm>
#include <array>
#include <vector>

#include "backend/cpu/threshold_search.h"

namespace hornbeam::cpu {
namespace {

class RankedSearch {
 public:
  void search(const NodeSearch& node, int32_t planes, int32_t index, const BinnedColumn& column,
              Split& best) {
    ranked_.resize(column.bins);
    for (int32_t code = 1; code <= column.bins; ++code) ranked_[code - 1] = node.rank(column, code);
    const int32_t most = node.most_taken(column);
    sort_ends(most + 1);
    for (const bool from_top : {false, true}) {
      taken_.assign(planes, {});
      for (int32_t taken = 1; taken <= most; ++taken) {
        const int32_t code = NodeSearch::code_from_end(ranked_.data(), column, from_top, taken - 1);
        for (int32_t plane = 0; plane < planes; ++plane)
          taken_[plane] += node.bin(column, plane, code);
        node.try_ranked(
            index, column, ranked_.data(), from_top, taken,
            [&](int32_t plane) { return taken_[plane]; }, best);
      }
    }
  }

 private:
  void sort_ends(int32_t each) {
    if (std::ssize(ranked_) <= int64_t{4} * each) return std::sort(ranked_.begin(), ranked_.end());
    std::partial_sort(ranked_.begin(), ranked_.begin() + each, ranked_.end());
    std::partial_sort(ranked_.rbegin(), ranked_.rbegin() + each, ranked_.rend() - each,
                      [](const RankedCategory& a, const RankedCategory& b) { return b < a; });
  }

  std::vector<RankedCategory> ranked_;
  std::vector<GradientSum> taken_;
};

// Completes and searches some columns of one expansion, each while its cells are in the cache.
std::array<Split, 2> search_columns(Simd simd, bool wide, const TreeView& tree,
                                    const WaveView& wave, int32_t number,
                                    std::span<const int32_t> columns) {
  const Expansion expansion = wave.expansions[number];
  const std::array<NodeSearch, 2> nodes{
      NodeSearch(tree, expansion.left),
      NodeSearch(tree, expansion.left + expansion.children() - 1)};
  const std::array<ThresholdSearch, 2> thresholds{
      {{simd, wide, tree, nodes[0]}, {simd, wide, tree, nodes[1]}}};
  std::array<Split, 2> best;
  RankedSearch ranked;
  for (const int32_t index : columns) {
    const BinnedColumn column = tree.binning.columns[index];
    accumulate_column(tree, expansion, column);
    for (int32_t side = 0; side < expansion.children(); ++side) {
      if (!wave.samples(number, side, index) || !nodes[side].allows(index)) continue;
      if (tree.rules.ranks_categories(column)) {
        ranked.search(nodes[side], tree.planes(), index, column, best[side]);
      } else if (column.categorical || tree.rules.outputs > 1) {
        nodes[side].try_all_codes(index, column, best[side]);
      } else {
        thresholds[side].search(index, column, best[side]);
      }
    }
  }
  return best;
}

void record_split(const TreeView& tree, int32_t node, const Split& split) {
  const NodeSearch search(tree, node);
  if (!search.accepts(split)) return;
  tree.nodes[node].split = split;
  const BinnedColumn& column = tree.binning.columns[split.column];
  if (column.categorical) {
    uint32_t* right_codes = tree.nodes.right_codes(node);
    std::fill_n(right_codes, tree.nodes.category_words, 0);
    for (int32_t code = 0; code <= column.bins; ++code) {
      if (search.sends_right(split, column, code)) set_bit(right_codes, code);
    }
  }
  for (int32_t plane = 0; plane < tree.planes(); ++plane) {
    tree.nodes.left_sums(node)[plane] = column.categorical
                                            ? search.category_left_sum(column, plane, 0, 1)
                                            : search.simple_left_sum(split, column, plane);
  }
}

}  // namespace

void find_splits(const Machine& machine, const TreeView& tree, const WaveView& wave,
                 std::span<const int32_t> columns, bool wide) {
  constexpr int64_t kFewestCells = 1024;
  constexpr int64_t kMostCells = 1 << 20;
  const int64_t count = std::ssize(columns);
  const int64_t for_threads = ceil_div(4 * machine.threads.count(), wave.size);
  const int64_t parts = clamped<int64_t>(
      greater(lesser(for_threads, tree.cells / kFewestCells), tree.cells / kMostCells), 1,
      greater<int64_t>(count, 1));
  std::vector<std::array<Split, 2>> bests(wave.size * parts);
  machine.threads.run(std::ssize(bests), [&](int64_t task, int) {
    const auto number = static_cast<int32_t>(task / parts);
    if (!tree.nodes[wave.expansions[number].left].exists()) return;
    const int64_t first = task % parts * count / parts;
    const auto part = columns.subspan(first, (task % parts + 1) * count / parts - first);
    bests[task] = search_columns(machine.simd, wide, tree, wave, number, part);
  });
  const int64_t grain = tree.nodes.category_words > 8 ? 1 : 256;
  machine.threads.run_ranges(wave.size, grain, [&](int64_t begin, int64_t end, int) {
    for (int64_t number = begin; number < end; ++number) {
      const Expansion& expansion = wave.expansions[number];
      for (int32_t side = 0; side < expansion.children(); ++side) {
        Split best;
        for (int64_t part = 0; part < parts; ++part)
          best.keep_better(bests[number * parts + part][side]);
        if (best.exists()) record_split(tree, expansion.left + side, best);
      }
    }
  });
}

}  // namespace hornbeam::cpu
