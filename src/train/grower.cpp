#include "train/grower.h"

#include <bit>
#include <queue>
#include <utility>

#include "base/orders.h"
#include "comm/exchange.h"
#include "train/growing/explorer.h"
#include "train/growing/scale.h"
#include "train/growing/tree_writer.h"

namespace hornbeam {
namespace {

// A symmetric tree has whole levels, so a limit on its leaves becomes one on its depth.
Params with_whole_levels(Params params) {
  constexpr int32_t kDeepest = 16;
  if (!params.is_symmetric()) return params;
  if (params.max_leaves > 0) {
    const auto levels = static_cast<int32_t>(std::bit_width(params.max_leaves / 2U | 1U));
    params.max_depth = params.max_depth > 0 ? lesser(params.max_depth, levels) : levels;
    if (params.max_leaves > 1) params.max_leaves = 0;
  }
  if (params.max_depth < 1 || params.max_depth > kDeepest) {
    throw InputError("grow_policy=symmetric needs a max_depth from 1 to ", kDeepest, ", not ",
                     params.max_depth);
  }
  return params;
}

}  // namespace

class Grower::Growth {
 public:
  Growth(const Context& context, const BinnedMatrix& matrix, const Params& params,
         int32_t leaf_width, std::vector<float> feature_weights, std::span<const RowRun> runs)
      : context_(context),
        seed_(params.seed),
        most_splits_(params.max_leaves > 0 ? params.max_leaves - 1 : INT32_MAX),
        by_gain_(params.grow_policy == "lossguide"),
        share_(context.group, matrix.rows, runs),
        rows_(context, params, share_, leaf_width),
        columns_(params, matrix.binning, std::move(feature_weights)),
        state_(context, matrix, params, leaf_width, rows_.planes(), share_.global_rows()),
        builder_(context.backend.make_tree_builder(matrix)),
        explorer_(context, params, matrix.rows > 0, state_, *builder_, columns_) {
    state_.offer_link(builder_->make_link());
  }

  Tree grow(const TreeRequest& request) {
    const Exchange* exchange = context_.group.exchange();
    const SpinTimeScope spin_time(exchange != nullptr ? exchange->spin_time() : kUsualSpinTime);
    start(request);
    TreeWriter writer(state_, request.learning_rate);
    make_splits(writer);
    if (request.margins != nullptr) builder_->add_leaf_values(writer.finish(), request.margins);
    if (request.leaves != nullptr) find_leaves(writer.finish().nodes, request.leaves);
    return writer.take();
  }

  // Each row has two places in lists, and perhaps sampled gradients.
  int64_t bytes() const {
    return state_.histogram_bytes() + share_.rows() * int64_t{8} * (1 + rows_.planes());
  }

 private:
  void start(const TreeRequest& request) {
    const auto key = [&](Draw purpose) {
      return RandomKey(seed_, purpose).child(request.round).child(request.index);
    };
    const GradientPair* gradients = rows_.draw(request.gradients, key(Draw::kTreeRows));
    const bool has_new_columns = columns_.start_tree(key(Draw::kTreeColumns));
    state_.start_tree(*builder_, columns_.tree_columns(), has_new_columns);
    TreeScale scale = choose_scale(context_, state_.on_host().rules, share_, gradients,
                                   builder_->measure(gradients, rows_.planes()));
    state_.set_scales(std::move(scale.planes));
    state_.reserve_nodes(1);
    builder_->start_tree(state_.on_device(),
                         {gradients, scale.wide, rows_.drops_rows(), state_.sink()});
    explorer_.start(key(Draw::kNodeColumns));
  }

  void find_leaves(std::span<const FinishedNode> nodes, float* leaves) {
    context_.memory().fill_zero(leaves, share_.rows() * sizeof(float));
    builder_->add_leaf_values({nodes, numbers_below<float>(std::ssize(nodes))}, leaves);
  }

  // Splits leaves in the order of their numbers or, for lossguide, of their gains.
  void make_splits(TreeWriter& writer) {
    using Priority = std::pair<double, int32_t>;
    std::priority_queue<Priority, std::vector<Priority>, std::greater<>> leaves;
    const auto offer = [&](int32_t leaf) {
      const Split& split = state_.on_host().nodes[writer.growth_node(leaf)].split;
      if (split.exists()) leaves.emplace(by_gain_ ? -split.gain : 0, leaf);
    };
    offer(0);
    for (int64_t splits_left = most_splits_; splits_left > 0 && !leaves.empty(); --splits_left) {
      const int32_t leaf = leaves.top().second;
      leaves.pop();
      const int32_t growth = writer.growth_node(leaf);
      const bool goes_on = splits_left > 1 && explorer_.allows_grandchildren(growth);
      if (goes_on && explorer_.left_child(growth) < 0) explorer_.expand(growth, splits_left - 1);
      const int32_t left = writer.split(leaf, explorer_.left_child(growth));
      if (!goes_on) continue;
      offer(left);
      offer(left + 1);
    }
  }

  Context context_;
  int64_t seed_;
  int64_t most_splits_;
  bool by_gain_;
  RowShare share_;
  RowSampler rows_;
  ColumnSampler columns_;
  TreeState state_;
  std::unique_ptr<TreeBuilder> builder_;
  Explorer explorer_;
};

Grower::Grower(const Context& context, const BinnedMatrix& matrix, const Params& params,
               int32_t leaf_width, std::vector<float> feature_weights, std::span<const RowRun> runs)
    : growth_(std::make_unique<Growth>(context, matrix, with_whole_levels(params), leaf_width,
                                       std::move(feature_weights), runs)) {}

Grower::~Grower() = default;

int64_t Grower::bytes() const { return growth_->bytes(); }

Tree Grower::grow(const TreeRequest& request) { return growth_->grow(request); }

}  // namespace hornbeam
