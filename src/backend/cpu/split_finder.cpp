#include "backend/cpu/split_finder.h"

#include <algorithm>
#include <array>
#include <vector>

#include "compute/split_search.h"

namespace hornbeam::cpu {
namespace {

// Rules thresholds out, many at a time, before NodeSearch judges the rest. It compares
//   G_left^2 / (H_left + lambda) + G_right^2 / (H_right + lambda),
// which no score exceeds, with the score to beat: in fixed-point units, without dividing, and with
// a margin far wider than any rounding. So it never changes which split wins.
template <bool kWide>
class ThresholdFilter {
 public:
  ThresholdFilter(const TreeView& tree, const NodeSearch& search)
      : search_(search),
        total_gradient_(static_cast<double>(search.total(0).gradient)),
        total_hessian_(static_cast<double>(search.total(0).hessian)),
        lambda_(tree.rules.regularisation.lambda * tree.scales[0].per_hessian),
        lightest_(greater(1.0, tree.rules.min_child_weight * tree.scales[0].per_hessian) *
                  (1 - kMargin)),
        per_score_(tree.scales[0].per_gradient * tree.scales[0].per_gradient *
                   tree.scales[0].hessian_unit) {}

  void search(int32_t index, const BinnedColumn& column, Split& best) const {
    constexpr int32_t kBlock = 32;
    const GradientSum* running = search_.running(column, 0);
    const GradientSum missing = search_.missing(column, 0);
    const bool any_missing = !missing.is_zero();
    for (int32_t first = 0; first < column.bins; first += kBlock) {
      const int32_t count = lesser(kBlock, column.bins - first);
      std::array<double, kBlock> leads;
      int64_t all_behind = -1;
      const double target = to_beat(best);
      const auto measure = [&](auto lead_at) {
        for (int32_t i = 0; i < count; ++i) {
          leads[i] = lead_at(running[first + i]);
          all_behind &= bits_as<int64_t>(leads[i]);
        }
      };
      if (any_missing) {
        measure([&](GradientSum left) {
          return greater(lead(left, target), lead(left + missing, target));
        });
      } else {
        measure([&](GradientSum left) { return lead(left, target); });
      }
      if (all_behind < 0) continue;
      // The likeliest first, so that it raises the bar for the others.
      const auto top = static_cast<int32_t>(std::max_element(leads.begin(), leads.begin() + count) -
                                            leads.begin());
      search_.try_code(index, column, first + top + 1, any_missing, best);
      for (int32_t i = 0; i < count; ++i) {
        if (i == top || leads[i] < 0) continue;
        const GradientSum left = running[first + i];
        const double raised = to_beat(best);
        if (lead(left, raised) >= 0 || (any_missing && lead(left + missing, raised) >= 0)) {
          search_.try_code(index, column, first + i + 1, any_missing, best);
        }
      }
    }
  }

 private:
  static constexpr double kMargin = 0x1p-30;

  double to_beat(const Split& best) const {
    return (search_.parent_score() + best.gain) * per_score_ * (1 - kMargin);
  }

  static double to_double(int64_t value) {
    return kWide ? static_cast<double>(value) : small_integer_to_double(value);
  }

  // Negative if the split cannot reach `target`.
  double lead(GradientSum left, double target) const {
    const double left_gradient = to_double(left.gradient);
    const double left_hessian = to_double(left.hessian);
    // Wide sums lose bits as doubles, so they are subtracted first.
    const double right_gradient = kWide ? to_double(search_.total(0).gradient - left.gradient)
                                        : total_gradient_ - left_gradient;
    const double right_hessian =
        kWide ? to_double(search_.total(0).hessian - left.hessian) : total_hessian_ - left_hessian;
    const double left_curve = left_hessian + lambda_;
    const double right_curve = right_hessian + lambda_;
    const double lead = left_gradient * left_gradient * right_curve +
                        right_gradient * right_gradient * left_curve -
                        target * left_curve * right_curve;
    return lesser(left_hessian, right_hessian) >= lightest_ ? lead : -1;
  }

  const NodeSearch& search_;
  double total_gradient_;
  double total_hessian_;
  double lambda_;
  double lightest_;
  double per_score_;
};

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
template <bool kWide>
std::array<Split, 2> search_columns(const TreeView& tree, const WaveView& wave, int32_t number,
                                    std::span<const int32_t> columns) {
  const Expansion expansion = wave.expansions[number];
  const std::array<NodeSearch, 2> nodes{
      NodeSearch(tree, expansion.left),
      NodeSearch(tree, expansion.left + expansion.children() - 1)};
  const std::array<ThresholdFilter<kWide>, 2> filters{{{tree, nodes[0]}, {tree, nodes[1]}}};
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
        filters[side].search(index, column, best[side]);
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
    bests[task] = with_simd(machine.simd, [&](auto) {
      const TreeView local = tree;  // cannot alias the histograms
      return wide ? search_columns<true>(local, wave, number, part)
                  : search_columns<false>(local, wave, number, part);
    });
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
