#include "predict/explain/explained_forest.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>

#include "base/caller.h"
#include "compute/packed_threshold.h"
#include "model/tree_columns.h"
#include "predict/explain/quadrature.h"

namespace hornbeam {
namespace {

// An output's largest leaf is below 2^kLeafBits units. One walk adds less than 2^kWalkBits leaves.
constexpr int kLeafBits = 40;
constexpr int kWalkBits = 3;

// A lean's sign tells the side that a row belongs to, so no share may be zero.
constexpr float kLeastShare = 0x1p-60F;

bool is_usable_cover(float cover) { return cover >= 0 && cover <= kLargestFloat; }

}  // namespace

class ExplainedForest::Builder {
 public:
  Builder(ExplainedForest& forest, const Model& model, const ColumnsInUse& in_use)
      : forest_(forest), model_(model), in_use_(in_use), largest_(model.outputs()) {
    choose_players();
    last_edges_.assign(in_use.columns.size() + joint_players_.size(), -1);
  }

  void add_tree(int32_t number) {
    const Tree& tree = model_.trees[number];
    Walk walk{.first_split = std::ssize(splits_), .tree = number};
    if (!tree.nodes[0].is_leaf()) {
      lay_out_splits(tree, walk);
      choose_rule(walk);
    }
    for (int32_t part = 0; part < tree.leaf_width; ++part) add_values(walk, part);
  }

  void upload(Memory& memory) {
    if (!splits_.empty() && !has_cover_) forest_.cover_fault_ = "the model's trees hold no covers";
    const int tree_bits = std::bit_width(model_.trees.size());
    const int leaf_bits = lesser(kLeafBits, 62 - kWalkBits - tree_bits);
    forest_.spare_bits_ = 62 - kWalkBits - tree_bits - leaf_bits;
    std::vector<Walk> walks;
    for (size_t index = 0; index < forest_.outputs_.size(); ++index) {
      Output& output = forest_.outputs_[index];
      if (largest_[index] > 0)
        output.unit = power_of_two(std::ilogb(largest_[index]) + 1 - leaf_bits);
      for (Walk& walk : output.walks) {
        walk.mean /= output.unit;
        for (float& value : std::span(values_).subspan(walk.first_value, 2 * walk.splits)) {
          value = static_cast<float>(value / output.unit);
        }
      }
      output.first_walk = std::ssize(walks);
      walks.insert(walks.end(), output.walks.begin(), output.walks.end());
    }
    splits_.emplace_back();
    forest_.used_columns_ = Buffer<int32_t>::from_host(memory, in_use_.columns);
    forest_.joint_players_ = Buffer<JointPlayer>::from_host(memory, joint_players_);
    forest_.derived_players_ =
        Buffer<int32_t>::from_host(memory, std::span(player_of_).subspan(in_use_.columns.size()));
    forest_.walks_ = Buffer<Walk>::from_host(memory, walks);
    forest_.splits_ = Buffer<ExplainedSplit>::from_host(memory, splits_);
    forest_.values_ = Buffer<float>::from_host(memory, values_);
    forest_.category_words_ = Buffer<uint32_t>::from_host(memory, category_words_);
    forest_.batches_ = Buffer<PointBatch>::from_host(memory, batches_);
  }

 private:
  // A split on the way down.
  struct Step {
    int32_t number;
    int32_t next_side;
    int32_t players;
    int32_t earlier_edge;
  };

  void choose_players() {
    player_of_.resize(in_use_.columns.size());
    std::iota(player_of_.begin(), player_of_.end(), 0);
    const TreeColumns columns(model_);
    std::map<std::vector<int32_t>, int32_t> joint;
    for (const int32_t column : in_use_.derived) {
      const std::vector<int32_t> sources = columns.sources_of(column);
      if (sources.size() == 1) {
        player_of_.push_back(in_use_.index_of[sources[0]]);
        continue;
      }
      const auto [found, is_new] =
          joint.try_emplace(sources, in_use_.columns.size() + joint.size());
      player_of_.push_back(found->second);
      if (!is_new) continue;
      JointPlayer& player = joint_players_.emplace_back();
      for (const int32_t source : sources)
        player.parts[player.part_count++] = in_use_.index_of[source];
    }
  }

  void lay_out_splits(const Tree& tree, Walk& walk) {
    edge_nodes_.clear();
    has_cover_ |= tree.nodes[0].cover > 0;
    std::vector<Step> path;
    path.push_back(add_split(tree, tree.nodes[0], path, walk));
    while (!path.empty()) {
      Step& step = path.back();
      ExplainedSplit& split = splits_[walk.first_split + step.number];
      if (step.next_side == 2) {
        last_edges_[player_of_[split.column]] = step.earlier_edge;
        path.pop_back();
        continue;
      }
      const int32_t edge = last_edges_[player_of_[split.column]] =
          2 * step.number + step.next_side++;
      const TreeNode& child = tree.nodes[edge_nodes_[edge]];
      if (child.is_leaf()) continue;
      if (edge % 2 == 1) split.second_child = walk.splits;
      path.push_back(add_split(tree, child, path, walk));
    }
  }

  Step add_split(const Tree& tree, const TreeNode& node, std::span<const Step> path, Walk& walk) {
    if (path.size() == ExplainedSplit::kMostLevels) {
      throw InputError("tree ", walk.tree, " is too deep to explain: it has over ", path.size(),
                       " levels");
    }
    const float left = tree.nodes[node.left].cover;
    const float right = tree.nodes[node.right].cover;
    const bool usable = is_usable_cover(left) && is_usable_cover(right);
    if (!usable && forest_.cover_fault_.empty()) {
      forest_.cover_fault_ = join_text("tree ", walk.tree, " has a negative or infinite cover");
    }
    const double total = double{left} + right;
    const double share = usable && total > 0 ? lesser(left, right) / total : 0.5;
    const bool first_is_left = left <= right;
    const int32_t first = first_is_left ? node.left : node.right;
    const int32_t second = first_is_left ? node.right : node.left;
    edge_nodes_.insert(edge_nodes_.end(), {first, second});

    ExplainedSplit split{
        .threshold = packed_threshold(tree, node, category_words_),
        .column = in_use_.index_of[node.column],
        .share = greater(static_cast<float>(share), kLeastShare),
        .parent = path.empty() ? -1 : path.back().number,
        .earlier_place = -1,
        .earlier_share = 1,
        .level = static_cast<uint32_t>(path.size()),
        .side = path.empty() ? 0 : static_cast<uint32_t>(path.back().next_side - 1),
        .first_is_leaf = tree.nodes[first].is_leaf(),
        .second_is_leaf = tree.nodes[second].is_leaf(),
        .first_is_left = first_is_left,
        .missing_right = !node.missing_left,
        .categorical = node.categorical};
    const int32_t earlier_edge = last_edges_[player_of_[split.column]];
    if (earlier_edge >= 0) {
      const ExplainedSplit& earlier = splits_[walk.first_split + earlier_edge / 2];
      split.earlier_place = 2 * earlier.level + earlier_edge % 2;
      split.earlier_share = earlier.share_through(earlier_edge % 2);
    }
    splits_.push_back(split);
    const int32_t players = (path.empty() ? 0 : path.back().players) + (earlier_edge < 0 ? 1 : 0);
    walk.players = greater(walk.players, players);
    walk.levels = greater(walk.levels, static_cast<int32_t>(path.size()) + 1);
    return {walk.splits++, 0, players, earlier_edge};
  }

  void choose_rule(Walk& walk) {
    const int32_t points = greater(2, ceil_div(walk.players, 2));
    const auto [rule, is_new] = rules_.try_emplace(points, batches_.size());
    if (is_new) append_rule(points, batches_);
    walk.first_batch = rule->second;
    walk.batches = ceil_div(points, PointBatch::kMost);
    forest_.most_players_ = greater(forest_.most_players_, walk.players);
  }

  void add_values(Walk walk, int32_t part) {
    const Tree& tree = model_.trees[walk.tree];
    const int32_t output = model_.tree_outputs[walk.tree] + part;
    const float weight = model_.tree_weight(walk.tree);
    const auto leaf = [&](int64_t node) {
      const float value = weight * tree.leaf_values[node * tree.leaf_width + part];
      if (!std::isfinite(value)) {
        throw InputError("cannot explain tree ", walk.tree, ": leaf ", node, " is not finite");
      }
      return value;
    };
    if (walk.splits == 0) return forest_.outputs_[output].constants.push_back({walk.tree, leaf(0)});

    walk.first_value = std::ssize(values_);
    values_.resize(values_.size() + 2 * size_t(walk.splits));
    means_.resize(walk.splits);
    for (int32_t number = walk.splits - 1; number >= 0; --number) {
      const ExplainedSplit& split = splits_[walk.first_split + number];
      std::array<double, 2> below{};
      for (int32_t side = 0; side < 2; ++side) {
        const int32_t child = split.child(number, side);
        below[side] = child < 0 ? leaf(edge_nodes_[2 * number + side]) : means_[child];
        values_[walk.first_value + 2 * number + side] = static_cast<float>(below[side]);
        largest_[output] = greater(largest_[output], std::abs(below[side]));
      }
      means_[number] = below[1] + split.share * (below[0] - below[1]);
    }
    walk.mean = means_[0];
    forest_.outputs_[output].walks.push_back(walk);
  }

  ExplainedForest& forest_;
  const Model& model_;
  const ColumnsInUse& in_use_;
  std::vector<JointPlayer> joint_players_;
  std::vector<int32_t> player_of_;   // by index in a packed row
  std::vector<int32_t> last_edges_;  // by player, on the way down
  std::vector<int32_t> edge_nodes_;  // of the latest tree
  std::vector<double> means_;
  std::vector<double> largest_;       // by output
  std::map<int32_t, int32_t> rules_;  // the first batch for each number of points
  bool has_cover_ = false;
  std::vector<ExplainedSplit> splits_;
  std::vector<float> values_;
  std::vector<uint32_t> category_words_;
  std::vector<PointBatch> batches_;
};

ExplainedForest::ExplainedForest(Memory& memory, const Model& model, const ColumnsInUse& in_use)
    : outputs_(model.outputs()) {
  Builder builder(*this, model, in_use);
  for (int32_t number = 0; number < std::ssize(model.trees); ++number) {
    poll_interrupt();
    builder.add_tree(number);
  }
  builder.upload(memory);
}

void ExplainedForest::require_covers() const {
  if (cover_fault_.empty()) return;
  throw InputError(cover_fault_, ", so its Shapley values need background rows");
}

ExplainedForest::Part ExplainedForest::part(int32_t output, int32_t first_tree,
                                            int32_t end_tree) const {
  const Output& own = outputs_[output];
  const auto first = std::ranges::lower_bound(own.walks, first_tree, {}, &Walk::tree);
  const auto end = std::ranges::lower_bound(own.walks, end_tree, {}, &Walk::tree);
  double constant = 0;
  for (const auto [tree, value] : own.constants) {
    if (tree >= first_tree && tree < end_tree) constant += value;
  }
  return {{walks_.data() + own.first_walk + (first - own.walks.begin()), splits_.data(),
           values_.data(), category_words_.data(), batches_.data(), derived_players_.data(),
           static_cast<int32_t>(used_columns_.size())},
          {first, end},
          own.unit,
          constant};
}

}  // namespace hornbeam
