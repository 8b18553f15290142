#pragma once

#include "compute/growth.h"

// Which splits are tried and how they are judged. A back end only decides who tries which.
namespace hornbeam {

// The histograms of an expansion's children, as one column's step of the search sees them.
struct ColumnUpdate {
  GradientSum* built;
  GradientSum* derived;  // holds the parent's running sums; null if there is none to derive

  // Null `built` if that child's histogram is derived, and so comes with its sibling's.
  HB_PORTABLE ColumnUpdate(const TreeView& tree, const Expansion& expansion, int32_t side,
                           int32_t plane, const BinnedColumn& column)
      : built(nullptr), derived(nullptr) {
    const GrowthNode& child = tree.nodes[expansion.left + side];
    if (!child.built) return;
    built = tree.histogram(child.slot, plane) + column.first_cell;
    if (expansion.children() == 1) return;
    const GrowthNode& sibling = tree.nodes[expansion.left + 1 - side];
    if (!sibling.built) derived = tree.histogram(sibling.slot, plane) + column.first_cell;
  }

  HB_PORTABLE void store(int32_t code, GradientSum running) const {
    built[code] = running;
    if (derived != nullptr) derived[code] = derived[code] - running;
  }
};

// Calls update(ColumnUpdate) for each built histogram of the column in an expansion.
template <class Update>
HB_PORTABLE void for_each_built(const TreeView& tree, const Expansion& expansion,
                                const BinnedColumn& column, Update update) {
  for (int32_t side = 0; side < expansion.children(); ++side) {
    for (int32_t plane = 0; plane < tree.planes(); ++plane) {
      const ColumnUpdate cells(tree, expansion, side, plane, column);
      if (cells.built != nullptr) update(cells);
    }
  }
}

// Turns the column's fresh sums into running sums, and derives the sibling's. The missing code's
// cell becomes zero: its sum is the node's total less the last running sum.
HB_PORTABLE void accumulate_column(const TreeView& tree, const Expansion& expansion,
                                   const BinnedColumn& column) {
  const int32_t bins = column.bins;
  for_each_built(tree, expansion, column, [bins](ColumnUpdate cells) {
    GradientSum running{};
    cells.built[0] = running;
    for (int32_t code = 1; code <= bins; ++code) cells.store(code, running += cells.built[code]);
  });
}

// A category and the weight that ranks it. Equal weights rank by code.
struct RankedCategory {
  double weight;
  int32_t code;

  HB_PORTABLE bool operator<(const RankedCategory& other) const {
    return weight != other.weight ? weight < other.weight : code < other.code;
  }
};

// Calls use(split) for the splits that belong to `code`, from 1 to the column's bins: the category
// against the rest, or the threshold just below the bin, each with missing values on either side.
template <class Use>
HB_PORTABLE void for_each_split_at(int32_t index, const BinnedColumn& column, int32_t code,
                                   bool any_missing, Use use) {
  if (column.categorical) {
    use(Split{0, index, code, 2 * code, Split::Kind::kOneCategory, true});
    if (any_missing) use(Split{0, index, code, 2 * code + 1, Split::Kind::kOneCategory, false});
    return;
  }
  // XGBoost's order: upward with missing values right, missing against present, then downward.
  const int32_t last_left = code - 1;
  if (last_left > 0) use(Split{0, index, last_left, last_left, Split::Kind::kThreshold, false});
  if (any_missing) {
    const int32_t order = last_left == 0 ? column.bins : 2 * column.bins - last_left;
    use(Split{0, index, last_left, order, Split::Kind::kThreshold, true});
  }
}

// The search of one node, whose histogram holds running sums.
class NodeSearch {
 public:
  HB_PORTABLE NodeSearch(const TreeView& tree, int32_t node)
      : tree_(tree),
        node_(node),
        sums_(tree.nodes.sums(node)),
        bounds_(tree.nodes.bounds(node)),
        histogram_(tree.histogram(tree.nodes[node].slot)) {
    for (int32_t plane = 0; plane < tree.rules.outputs; ++plane) {
      score_ += tree.rules.regularisation.score(real(plane, sums_[plane]), bounds_[plane]);
    }
  }

  // The same search of a single plane whose cells lie elsewhere.
  HB_PORTABLE NodeSearch reading(const GradientSum* cells) const {
    NodeSearch moved = *this;
    moved.histogram_ = cells;
    return moved;
  }

  HB_PORTABLE double parent_score() const { return score_; }

  // Interaction constraints allow the columns on the node's path, and those that share an allowed
  // set with all of them.
  HB_PORTABLE bool allows(int32_t column) const {
    if (tree_.interaction_sets == nullptr || tree_.nodes[node_].parent < 0) return true;
    for (int32_t word = 0; word < tree_.interaction_words; ++word) {
      const uint32_t* sets = tree_.interaction_sets + word;
      uint32_t shared = sets[int64_t{column} * tree_.interaction_words];
      for (int32_t up = tree_.nodes[node_].parent; up >= 0; up = tree_.nodes[up].parent) {
        const int32_t used = tree_.nodes[up].split.column;
        if (used == column) return true;
        shared &= sets[int64_t{used} * tree_.interaction_words];
      }
      if (shared != 0) return true;
    }
    return false;
  }

  HB_PORTABLE const GradientSum* running(const BinnedColumn& column, int32_t plane) const {
    return histogram_ + plane * tree_.cells + column.first_cell;
  }

  HB_PORTABLE GradientSum total(int32_t plane) const { return sums_[plane]; }

  HB_PORTABLE GradientSum missing(const BinnedColumn& column, int32_t plane) const {
    return sums_[plane] - running(column, plane)[column.bins];
  }

  HB_PORTABLE GradientSum bin(const BinnedColumn& column, int32_t plane, int32_t code) const {
    return running(column, plane)[code] - running(column, plane)[code - 1];
  }

  HB_PORTABLE bool has_missing(const BinnedColumn& column) const {
    for (int32_t plane = 0; plane < tree_.planes(); ++plane) {
      if (!missing(column, plane).is_zero()) return true;
    }
    return false;
  }

  HB_PORTABLE void try_code(int32_t index, const BinnedColumn& column, int32_t code,
                            bool any_missing, Split& best) const {
    for_each_split_at(index, column, code, any_missing,
                      [&](const Split& split) { try_split(split, column, best); });
  }

  // For a threshold or a single category.
  HB_PORTABLE void try_split(const Split& split, const BinnedColumn& column, Split& best) const {
    judge(split, best, [&](int32_t plane) { return simple_left_sum(split, column, plane); });
  }

  HB_PORTABLE bool draws_thresholds(const BinnedColumn& column) const {
    return tree_.rules.draws_thresholds(column);
  }

  // Tries a column whose categories are not ranked. Workers may share it, each taking the
  // candidates first, first + step and so on.
  HB_PORTABLE void try_column(int32_t index, const BinnedColumn& column, Split& best,
                              int32_t first = 0, int32_t step = 1) const {
    const bool any_missing = has_missing(column);
    const auto attempt = [&](int32_t code) { try_code(index, column, code, any_missing, best); };
    if (draws_thresholds(column)) return draw_codes(index, column, attempt, first, step);
    for (int32_t code = first + 1; code <= column.bins; code += step) attempt(code);
  }

  // Calls use(code) for a numeric column's drawn candidates. The first parts missing values from
  // the rest. Unless a hessian is negative, empty bins do not change which rows the others part.
  template <class Use>
  HB_PORTABLE void draw_codes(int32_t index, const BinnedColumn& column, Use use, int32_t first = 0,
                              int32_t step = 1) const {
    const int32_t draws = tree_.rules.random_thresholds;
    const double offset = offset_of_draws(index);
    const auto of_one = [sums = running(column, 0)](int32_t code) { return sums[code].hessian; };
    const auto of_all = [&](int32_t code) { return hessian_up_to(column, code); };
    for (int32_t candidate = first; candidate <= draws; candidate += step) {
      const double share = (candidate - offset) / draws;
      use(candidate == 0             ? 1
          : tree_.rules.outputs == 1 ? code_at_share(column.bins, share, of_one)
                                     : code_at_share(column.bins, share, of_all));
    }
  }

  // A node's sums tell it from other nodes and trees, and are the same wherever it is searched.
  HB_PORTABLE double offset_of_draws(int32_t index) const {
    const RandomKey node = tree_.rules.threshold_key.child(sums_[0].gradient);
    return node.child(sums_[0].hessian).child(tree_.binning.columns[index].number).uniform();
  }

  // Vector leaves rank categories along the direction of the node's own weights.
  HB_PORTABLE RankedCategory rank(const BinnedColumn& column, int32_t code) const {
    if (is_rare(column, code)) return {0, code};
    Regularisation rules = tree_.rules.regularisation;
    rules.lambda += tree_.rules.cat_smooth;
    double weight = 0;
    for (int32_t plane = 0; plane < tree_.rules.outputs; ++plane) {
      const double along =
          tree_.rules.outputs == 1 ? 1 : rules.weight(real(plane, sums_[plane]), {});
      weight += along * rules.weight(real(plane, bin(column, plane, code)), {});
    }
    return {weight, code};
  }

  // Ranked categories are split by taking 1 to this many from one end.
  HB_PORTABLE int32_t most_taken(const BinnedColumn& column) const {
    return lesser(tree_.rules.max_cat_threshold, column.bins) - 1;
  }

  HB_PORTABLE static int32_t code_from_end(const RankedCategory* ranked, const BinnedColumn& column,
                                           bool from_top, int32_t steps) {
    return ranked[from_top ? column.bins - 1 - steps : steps].code;
  }

  HB_PORTABLE GradientSum sum_from_end(const BinnedColumn& column, int32_t plane,
                                       const RankedCategory* ranked, bool from_top,
                                       int32_t taken) const {
    GradientSum sum{};
    for (int32_t step = 0; step < taken; ++step)
      sum += bin(column, plane, code_from_end(ranked, column, from_top, step));
    return sum;
  }

  // The `taken` lowest categories go right, or the `taken` highest go left; missing values stay
  // with the rest. taken_sum(plane) gives what sum_from_end would.
  template <class TakenSum>
  HB_PORTABLE void try_ranked(int32_t index, const BinnedColumn& column,
                              const RankedCategory* ranked, bool from_top, int32_t taken,
                              TakenSum taken_sum, Split& best) const {
    if (is_rare(column, code_from_end(ranked, column, from_top, taken - 1))) return;
    const int32_t last_right =
        code_from_end(ranked, column, from_top, from_top ? taken : taken - 1);
    const int32_t order = from_top ? column.bins + taken : taken;
    judge({0, index, last_right, order, Split::Kind::kCategories, !from_top}, best,
          [&](int32_t plane) {
            return from_top ? taken_sum(plane) : sums_[plane] - taken_sum(plane);
          });
  }

  HB_PORTABLE bool accepts(const Split& split) const { return tree_.rules.accepts(split, score_); }

  HB_PORTABLE bool sends_right(const Split& split, const BinnedColumn& column, int32_t code) const {
    if (code == 0) return !split.missing_left;
    if (code > column.bins) return false;
    if (split.kind == Split::Kind::kOneCategory) return code == split.code;
    return !(rank(column, split.code) < rank(column, code));
  }

  // For a threshold or a single category.
  HB_PORTABLE GradientSum simple_left_sum(const Split& split, const BinnedColumn& column,
                                          int32_t plane) const {
    GradientSum left = running(column, plane)[split.code];
    if (split.kind == Split::Kind::kOneCategory) {
      left = running(column, plane)[column.bins] - bin(column, plane, split.code);
    }
    return split.missing_left ? left + missing(column, plane) : left;
  }

  // For a categorical split: the part of its left sum that codes first, first + step, ... hold.
  HB_PORTABLE GradientSum category_left_sum(const BinnedColumn& column, int32_t plane,
                                            int32_t first, int32_t step) const {
    const uint32_t* right_codes = tree_.nodes.right_codes(node_);
    GradientSum left{};
    for (int32_t code = first; code <= column.bins; code += step) {
      if (has_bit(right_codes, code)) continue;
      left += code == 0 ? missing(column, plane) : bin(column, plane, code);
    }
    return left;
  }

 private:
  HB_PORTABLE NodeSums real(int32_t plane, GradientSum sum) const {
    return tree_.scales[plane].to_real(sum);
  }

  // Of codes 1 to `code`, over all outputs.
  HB_PORTABLE double hessian_up_to(const BinnedColumn& column, int32_t code) const {
    double hessian = 0;
    for (int32_t plane = 0; plane < tree_.rules.outputs; ++plane) {
      hessian += real(plane, running(column, plane)[code]).hessian;
    }
    return hessian;
  }

  HB_PORTABLE bool is_rare(const BinnedColumn& column, int32_t code) const {
    const double least = double{tree_.rules.min_cat_weight} * tree_.rules.outputs;
    return least > 0 && hessian_up_to(column, code) - hessian_up_to(column, code - 1) < least;
  }

  // The code whose threshold comes nearest to leaving this share of the present values on the left,
  // with some on each side if any can. up_to(code) weighs the codes up to that one.
  template <class UpTo>
  HB_PORTABLE static int32_t code_at_share(int32_t bins, double share, UpTo up_to) {
    const auto all = up_to(bins);
    const double wanted = share * static_cast<double>(all);
    const auto limit = static_cast<decltype(all)>(wanted);
    int32_t code = 1;
    for (int32_t span = bins; span > 1; span -= span / 2) {
      code += span / 2 * static_cast<int32_t>(up_to(code + span / 2 - 1) <= limit);
    }
    const auto below = up_to(code - 1);
    const auto through = up_to(code);
    const bool is_nearer =
        wanted - static_cast<double>(below) < static_cast<double>(through) - wanted;
    return code + static_cast<int32_t>((through != all) & !((below > 0) & is_nearer));
  }

  template <class LeftSum>
  HB_PORTABLE void judge(Split split, Split& best, LeftSum left_sum) const {
    const SplitRules& rules = tree_.rules;
    if (tree_.planes() > rules.outputs) {
      const GradientSum left = left_sum(rules.outputs);
      const int64_t fewer = lesser(left.hessian, sums_[rules.outputs].hessian - left.hessian);
      if (real(rules.outputs, {0, fewer}).hessian < rules.min_rows) return;
    }
    Regularisation penalty = rules.regularisation;
    if (split.kind == Split::Kind::kCategories) penalty.lambda += rules.cat_l2;
    const int direction = tree_.direction(split);
    double score = 0;
    double left_hessian = 0;
    double right_hessian = 0;
    for (int32_t plane = 0; plane < rules.outputs; ++plane) {
      const GradientSum fixed_left = left_sum(plane);
      const NodeSums left = real(plane, fixed_left);
      const NodeSums right = real(plane, sums_[plane] - fixed_left);
      left_hessian += left.hessian;
      right_hessian += right.hessian;
      if (direction == 0) {
        score += penalty.score(left, bounds_[plane]) + penalty.score(right, bounds_[plane]);
        continue;
      }
      const ChildWeights weights(penalty, left, right, bounds_[plane], direction);
      if (weights.out_of_order && rules.outputs == 1) return;
      score += penalty.score_at(left, weights.left) + penalty.score_at(right, weights.right);
    }
    const double lighter = lesser(left_hessian, right_hessian);
    if (lighter <= 0 || lighter < rules.min_child_weight * rules.outputs) return;
    split.gain = score - score_;
    best.keep_better(split);
  }

  const TreeView& tree_;
  int32_t node_;
  const GradientSum* sums_;
  const WeightBounds* bounds_;
  const GradientSum* histogram_;
  double score_ = 0;
};

}  // namespace hornbeam
