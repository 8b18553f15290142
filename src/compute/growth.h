#pragma once

#include <cstddef>

#include "base/random.h"
#include "data/binned_views.h"
#include "math/fixed_point.h"
#include "math/gain.h"
#include "math/routing.h"

// The records of a growing tree, which live in the back end's memory.
//
// plane:     one output's gradients or sums. With min_samples_leaf, a last plane counts rows.
// slot:      room for one node's histogram: `cells` sums for each plane. Once searched, each column
//            holds running sums, so that any split's left side is one look-up.
// expansion: dividing a node's rows by its best split, and searching its two children.
// wave:      expansions done together.
// Nodes are numbered as they are opened, which is not how the finished tree numbers them.
namespace hornbeam {

struct Split {
  enum class Kind : uint8_t {
    kThreshold,    // codes up to `code` go left
    kOneCategory,  // `code` goes right
    kCategories,   // categories whose weights rank up to that of `code` go right
  };

  double gain = 0;
  int32_t column = -1;
  int32_t code = 0;
  int32_t order = 0;  // among the column's candidates; the first of equals wins
  Kind kind = Kind::kThreshold;
  bool missing_left = false;

  HB_PORTABLE bool exists() const { return column >= 0; }

  // A total order, so candidates may be compared in any sequence.
  HB_PORTABLE bool beats(const Split& other) const {
    const bool comes_first = column != other.column ? column < other.column : order < other.order;
    return gain > other.gain || (gain == other.gain && comes_first);
  }

  HB_PORTABLE void keep_better(const Split& other) {
    if (other.beats(*this)) *this = other;
  }
};

struct alignas(16) GrowthNode {
  Split split;
  int32_t parent = -1;
  int32_t slot = -1;    // -1 if the parent had no split, and so this node does not exist
  bool built = false;   // from rows, and not as the parent's histogram less the sibling's
  float threshold = 0;  // only of a split on a column that another rank holds

  HB_PORTABLE bool exists() const { return slot >= 0; }
};

// A GrowthNode and its arrays lie together, so that a range of nodes is one copy.
struct NodeTable {
  std::byte* data;
  int32_t planes;
  int32_t category_words;

  HB_PORTABLE int64_t stride() const {
    const auto per_plane = static_cast<int64_t>(2 * sizeof(GradientSum) + sizeof(WeightBounds));
    return static_cast<int64_t>(sizeof(GrowthNode)) + planes * per_plane +
           ceil_div<int64_t>(category_words, 4) * 16;
  }

  HB_PORTABLE GrowthNode& operator[](int32_t node) const {
    return *reinterpret_cast<GrowthNode*>(data + node * stride());
  }
  HB_PORTABLE GradientSum* sums(int32_t node) const {
    return reinterpret_cast<GradientSum*>(&(*this)[node] + 1);
  }
  // Of the rows that the node's split sends left.
  HB_PORTABLE GradientSum* left_sums(int32_t node) const { return sums(node) + planes; }
  HB_PORTABLE WeightBounds* bounds(int32_t node) const {
    return reinterpret_cast<WeightBounds*>(left_sums(node) + planes);
  }
  // A bit for each code that a categorical split sends right, code 0 included.
  HB_PORTABLE uint32_t* right_codes(int32_t node) const {
    return reinterpret_cast<uint32_t*>(bounds(node) + planes);
  }
};

struct SplitRules {
  Regularisation regularisation;
  double min_child_weight;
  double min_split_loss;
  double min_rows;
  int32_t outputs;
  int32_t max_cat_to_onehot;
  int32_t max_cat_threshold;
  float cat_smooth;
  float cat_l2;
  float min_cat_weight;
  int32_t random_thresholds;
  RandomKey threshold_key;
  bool symmetric;

  // Whether the best split of nodes with this score is worth making. The floor is relative, so that
  // trees do not depend on the scale of the labels; it lies above the noise of rounding the
  // gradients.
  HB_PORTABLE bool accepts(const Split& split, double score) const {
    const double noise = (score < 0 ? -score : score) * 0x1p-36;
    return split.exists() && split.gain > noise && split.gain >= min_split_loss;
  }

  // Whether only some of the column's thresholds are tried.
  HB_PORTABLE bool draws_thresholds(const BinnedColumn& column) const {
    return random_thresholds > 0 && !column.categorical && column.bins - 1 > random_thresholds;
  }

  // Whether the column's categories are ranked, and not tried one at a time.
  HB_PORTABLE bool ranks_categories(const BinnedColumn& column) const {
    return column.categorical && column.bins >= max_cat_to_onehot;
  }
};

// Everything that kernels need to know about the tree.
struct TreeView {
  BinningView binning;
  SplitRules rules;
  const FixedScale* scales;  // by plane
  NodeTable nodes;
  GradientSum* histograms;
  int64_t cells;
  const int32_t* monotone;  // by column; null without constraints
  // For each column, `interaction_words` words with a bit per set that holds it. Null without
  // constraints.
  const uint32_t* interaction_sets;
  int32_t interaction_words;

  HB_PORTABLE int32_t planes() const { return nodes.planes; }

  HB_PORTABLE GradientSum* histogram(int32_t slot, int32_t plane = 0) const {
    return histograms + (int64_t{slot} * planes() + plane) * cells;
  }

  // Whether a node with the sums sum_of(plane) is heavy enough, and has rows enough, to be a leaf.
  template <class SumOf>
  HB_PORTABLE bool is_heavy(SumOf sum_of) const {
    const auto hessian_of = [&](int32_t plane) {
      return scales[plane].to_real(sum_of(plane)).hessian;
    };
    if (planes() > rules.outputs && hessian_of(rules.outputs) < rules.min_rows) return false;
    double hessian = 0;
    for (int32_t plane = 0; plane < rules.outputs; ++plane) hessian += hessian_of(plane);
    return hessian > 0 && hessian >= rules.min_child_weight * rules.outputs;
  }

  // Parting missing values from all present ones leaves no order to keep.
  HB_PORTABLE int direction(const Split& split) const {
    return monotone == nullptr || split.code == 0 ? 0 : monotone[split.column];
  }
};

struct Expansion {
  int32_t parent;       // -1 opens the root, which has no sibling
  int32_t left;         // the right child follows it
  int32_t slot;         // for the lighter child
  int32_t second_slot;  // for the other; -1 derives it in place from the parent's histogram
  bool is_last;         // whether the children's histograms are of no use once searched

  HB_PORTABLE int32_t children() const { return parent < 0 ? 1 : 2; }
};

struct WaveView {
  const Expansion* expansions;
  int32_t size;
  // For each expansion's two children in turn, a bit per column that it may split on. Null if all
  // may use all of the tree's columns.
  const uint32_t* column_masks;
  int32_t mask_words;
  int32_t most_built;  // of the children

  HB_PORTABLE bool samples(int32_t expansion, int32_t side, int32_t column) const {
    return column_masks == nullptr ||
           has_bit(column_masks + int64_t{2 * expansion + side} * mask_words, column);
  }
};

// Sends a node's rows to its children.
struct Router {
  BinnedColumn column;
  const uint32_t* right_codes;  // null at a threshold
  uint32_t shift;               // 1 wraps the missing code round to the top
  uint32_t limit;

  Router() = default;
  HB_PORTABLE Router(const Split& split, const BinnedColumn& column, const uint32_t* codes)
      : column(column),
        right_codes(split.kind == Split::Kind::kThreshold ? nullptr : codes),
        shift(split.missing_left ? 0 : 1),
        limit(split.code - shift) {}
  HB_PORTABLE Router(const TreeView& tree, int32_t node)
      : Router(tree.nodes[node].split, tree.binning.columns[tree.nodes[node].split.column],
               tree.nodes.right_codes(node)) {}

  HB_PORTABLE static bool is_above(uint32_t code, uint32_t shift, uint32_t limit) {
    return code - shift > limit;
  }

  HB_PORTABLE bool goes_right(uint32_t code) const {
    return right_codes != nullptr ? has_bit(right_codes, code) : is_above(code, shift, limit);
  }
};

// A child's sums and bounds in one plane, from its parent's record.
struct ChildState {
  GradientSum sum;
  WeightBounds bounds;

  HB_PORTABLE ChildState(const TreeView& tree, int32_t parent, int32_t side, int32_t plane)
      : bounds(tree.nodes.bounds(parent)[plane]) {
    const GradientSum left = tree.nodes.left_sums(parent)[plane];
    const GradientSum right = tree.nodes.sums(parent)[plane] - left;
    sum = side == 0 ? left : right;
    const int direction = tree.direction(tree.nodes[parent].split);
    if (direction == 0) return;
    const FixedScale& scale = tree.scales[plane];
    const ChildWeights weights(tree.rules.regularisation, scale.to_real(left), scale.to_real(right),
                               bounds, direction);
    const bool is_lower_child = (side == 0) == (direction > 0);
    (is_lower_child ? bounds.highest : bounds.lowest) = (weights.left + weights.right) / 2;
  }
};

// Fills in the records of an expansion's children. The root's sums are there already.
HB_PORTABLE void open_children(const TreeView& tree, const Expansion& expansion) {
  const NodeTable& nodes = tree.nodes;
  const int32_t parent = expansion.parent;
  if (parent < 0) {
    nodes[expansion.left] = {Split(), parent, expansion.slot, true};
    for (int32_t plane = 0; plane < tree.planes(); ++plane)
      nodes.bounds(expansion.left)[plane] = {};
    return;
  }
  for (int32_t side = 0; side < 2; ++side) nodes[expansion.left + side] = {Split(), parent};
  if (!nodes[parent].split.exists()) return;
  for (int32_t side = 0; side < 2; ++side) {
    for (int32_t plane = 0; plane < tree.planes(); ++plane) {
      const ChildState child(tree, parent, side, plane);
      nodes.sums(expansion.left + side)[plane] = child.sum;
      nodes.bounds(expansion.left + side)[plane] = child.bounds;
    }
  }
  // Hessians stand in for row counts, because every rank and page agrees on them.
  const int32_t last = tree.planes() - 1;
  const bool left_is_lighter =
      nodes.sums(expansion.left)[last].hessian < nodes.sums(expansion.left + 1)[last].hessian;
  GrowthNode& lighter = nodes[expansion.left + (left_is_lighter ? 0 : 1)];
  GrowthNode& heavier = nodes[expansion.left + (left_is_lighter ? 1 : 0)];
  lighter.slot = expansion.slot;
  lighter.built = true;
  heavier.built = expansion.second_slot >= 0;
  heavier.slot = heavier.built ? expansion.second_slot : nodes[parent].slot;
}

}  // namespace hornbeam
