#include "backend/cpu/growing/level_split.h"

#include <vector>

#include "compute/level_search.h"

namespace hornbeam::cpu {
namespace {

// LevelSearch::try_column for one plane with no penalty but lambda. It goes through all candidates
// for one node at a time, in vectors.
class SimpleLevelSearch {
 public:
  static bool suits(const TreeView& tree) {
    const Regularisation& penalty = tree.rules.regularisation;
    return tree.planes() == 1 && !penalty.bounded && penalty.alpha == 0 &&
           penalty.max_delta_step == 0;
  }

  SimpleLevelSearch(Simd simd, const TreeView& tree, const LevelSearch& level)
      : simd_(simd), tree_(tree), level_(level) {
    level.for_each_node([&](int32_t node) { nodes_.emplace_back(tree, node); });
  }

  void try_column(int32_t index, const BinnedColumn& column, Split& best) {
    const bool any_missing = std::ranges::any_of(
        nodes_, [&](const NodeSearch& node) { return node.has_missing(column); });
    splits_.clear();
    level_.for_each_code(index, column, [&](int32_t code) {
      for_each_split_at(index, column, code, any_missing,
                        [&](const Split& split) { splits_.push_back(split); });
    });
    gains_.assign(splits_.size(), 0);
    lefts_.resize(splits_.size());
    const bool are_in_order =
        !any_missing && !column.categorical && !tree_.rules.draws_thresholds(column);
    for (const NodeSearch& node : nodes_) {
      for (size_t at = 0; !are_in_order && at < splits_.size(); ++at)
        lefts_[at] = node.simple_left_sum(splits_[at], column, 0);
      add_gains(node, are_in_order ? node.running(column, 0) + 1 : lefts_.data());
    }
    for (size_t at = 0; at < splits_.size(); ++at) {
      splits_[at].gain = gains_[at];
      best.keep_better(splits_[at]);
    }
  }

 private:
  void add_gains(const NodeSearch& node, const GradientSum* lefts) {
    with_simd(simd_, [=, gains = gains_.data(), count = gains_.size(), scale = tree_.scales[0],
                      lambda = tree_.rules.regularisation.lambda, total = node.total(0),
                      lightest = tree_.rules.min_child_weight, parent = node.parent_score()](auto) {
      const Regularisation penalty{lambda, 0, 0, false};
      for (size_t at = 0; at < count; ++at) {
        const NodeSums left = scale.to_real(lefts[at]);
        const NodeSums right = scale.to_real(total - lefts[at]);
        const double gain = penalty.score(left, {}) + penalty.score(right, {}) - parent;
        const double lighter = lesser(left.hessian, right.hessian);
        gains[at] += lighter > 0 && lighter >= lightest ? gain : 0;
      }
    });
  }

  Simd simd_;
  const TreeView& tree_;
  const LevelSearch& level_;
  std::vector<NodeSearch> nodes_;
  std::vector<Split> splits_;
  std::vector<GradientSum> lefts_;
  std::vector<double> gains_;
};

}  // namespace

void find_level_split(const Machine& machine, const TreeView& tree, const WaveView& wave,
                      std::span<const int32_t> columns) {
  constexpr int64_t kCellsPerTask = 1 << 13;
  const LevelSearch level(tree, wave);
  if (level.is_empty()) return;
  const int64_t cells_each = 1 + tree.cells * wave.size / tree.binning.column_count;
  std::vector<Split> bests(machine.threads.count());
  machine.threads.run_ranges(std::ssize(columns), ceil_div(kCellsPerTask, cells_each),
                             [&](int64_t begin, int64_t end, int worker) {
                               SimpleLevelSearch simple(machine.simd, tree, level);
                               Split best = bests[worker];
                               for (const int32_t index : columns.subspan(begin, end - begin)) {
                                 if (!level.may_use(index)) continue;
                                 const BinnedColumn& column = tree.binning.columns[index];
                                 SimpleLevelSearch::suits(tree)
                                     ? simple.try_column(index, column, best)
                                     : level.try_column(index, column, best);
                               }
                               bests[worker] = best;
                             });
  Split best;
  for (const Split& own : bests) best.keep_better(own);
  if (level.accepts(best)) level.for_each_node([&](int32_t node) { level.record(node, best); });
}

}  // namespace hornbeam::cpu
