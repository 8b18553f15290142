#include "train/growing/tree_writer.h"

#include <bit>

namespace hornbeam {

template <class StateOf>
double TreeWriter::add_leaf(int32_t growth, int32_t parent, StateOf state_of) {
  const TreeView& view = state_.on_host();
  const bool inherits = view.rules.symmetric && parent >= 0 &&
                        !view.is_heavy([&](int32_t plane) { return state_of(plane).sum; });
  double cover = 0;
  double score = 0;
  for (int32_t plane = 0; plane < tree_.leaf_width; ++plane) {
    const auto [sum, bounds] = state_of(plane);
    const NodeSums sums = view.scales[plane].to_real(sum);
    const double weight = view.rules.regularisation.weight(
        inherits ? view.scales[plane].to_real(view.nodes.sums(parent)[plane]) : sums, bounds);
    score += view.rules.regularisation.score_at(sums, weight);
    tree_.base_weights.push_back(to_stored(weight));
    tree_.leaf_values.push_back(tree_.base_weights.back() * learning_rate_);
    cover += sums.hessian;
  }
  tree_.nodes.push_back({.cover = to_stored(cover)});
  finished_.push_back({.growth = growth});
  return scores_.emplace_back(score);
}

TreeWriter::TreeWriter(const TreeState& state, float learning_rate)
    : state_(state), learning_rate_(learning_rate) {
  const TreeView& view = state.on_host();
  tree_.leaf_width = view.rules.outputs;
  struct RootState {
    GradientSum sum;
    WeightBounds bounds{};
  };
  add_leaf(0, -1, [&](int32_t plane) { return RootState{view.nodes.sums(0)[plane]}; });
}

int32_t TreeWriter::split(int32_t node, int32_t left_growth) {
  const TreeView& view = state_.on_host();
  const int32_t growth = finished_[node].growth;
  const auto left = static_cast<int32_t>(tree_.nodes.size());
  double gain = -scores_[node];
  for (int32_t side = 0; side < 2; ++side) {
    gain += add_leaf(left_growth < 0 ? -1 : left_growth + side, growth,
                     [&](int32_t plane) { return ChildState(view, growth, side, plane); });
  }
  finished_[node].left = left;
  std::fill_n(tree_.leaf_values.begin() + int64_t{node} * tree_.leaf_width, tree_.leaf_width, 0);

  const Split& split = view.nodes[growth].split;
  const BinnedColumn& column = view.binning.columns[split.column];
  TreeNode& written = tree_.nodes[node];
  written.left = left;
  written.right = left + 1;
  written.column = column.number;
  written.missing_left = split.missing_left;
  written.categorical = column.categorical;
  // The split of a symmetric tree has the gain of its whole level.
  written.gain = to_stored(view.rules.symmetric ? greater(gain, 0.0) : split.gain);
  if (!column.categorical) {
    written.threshold = state_.threshold_of(growth);
    return left;
  }
  written.first_category = static_cast<uint32_t>(tree_.categories.size());
  for (int32_t word = 0; word < state_.code_words_of(growth); ++word) {
    for (uint32_t bits = view.nodes.right_codes(growth)[word]; bits != 0; bits &= bits - 1) {
      const int32_t code = 32 * word + std::countr_zero(bits);
      if (code > 0) tree_.categories.push_back(code - 1);
    }
  }
  written.category_count = static_cast<uint32_t>(tree_.categories.size()) - written.first_category;
  return left;
}

FinishedTree TreeWriter::finish() {
  const TreeView& view = state_.on_host();
  for (FinishedNode& node : finished_) {
    if (node.left < 0) continue;
    const Split& split = view.nodes[node.growth].split;
    node.router = Router(split, view.binning.columns[split.column],
                         state_.on_device().nodes.right_codes(node.growth));
  }
  return {finished_, tree_.leaf_values};
}

}  // namespace hornbeam
