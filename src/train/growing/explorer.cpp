#include "train/growing/explorer.h"

#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

#include "base/caller.h"

namespace hornbeam {
namespace {

// In a wider level, so many of the queued nodes may not exist that it is cheaper to wait for the
// device and learn which do.
constexpr int32_t kWidestQueuedLevel = 2048;
constexpr int64_t kLargestWave = 16384;

}  // namespace

Explorer::Explorer(const Context& context, const Params& params, bool has_rows, TreeState& state,
                   TreeBuilder& builder, ColumnSampler& columns, ColumnSplit* by_column)
    : context_(context),
      max_depth_(params.max_depth > 0 ? params.max_depth : INT32_MAX),
      limits_leaves_(params.max_leaves > 0),
      by_gain_(limits_leaves_ && params.grow_policy == "lossguide"),
      symmetric_(params.is_symmetric()),
      has_rows_(has_rows),
      state_(state),
      builder_(builder),
      columns_(columns),
      by_column_(by_column) {}

bool Explorer::allows_grandchildren(int32_t node) const {
  return nodes_[node].depth + 1 < max_depth_;
}

void Explorer::start(RandomKey root_key) {
  nodes_.assign(1, {root_key});
  waiting_.clear();
  last_needed_before_ = last_needed_;
  run({{-1, 0, 0, -1, discards_histograms(0)}}, 0);
  if (builder_.queues_work() && context_.all_ranks().size() == 1 && !limits_leaves_) {
    queue_whole_levels();
  }
  read_results(0);
}

// Queues whole levels without waiting to learn which nodes split; the back end skips the others.
void Explorer::queue_whole_levels() {
  for (int32_t width = 1; width <= kWidestQueuedLevel && 2 * width <= state_.slots(); width *= 2) {
    const int32_t first = width - 1;
    if (!allows_grandchildren(first)) return;
    std::vector<Expansion> wave;
    wave.reserve(width);
    for (int32_t i = 0; i < width; ++i) wave.push_back(open(first + i, width + i, -1));
    run(wave, std::bit_width(static_cast<uint32_t>(width)));
  }
}

void Explorer::expand(int32_t node, int64_t splits_left) {
  std::ranges::sort(waiting_, [&](int32_t a, int32_t b) {
    const auto turn = [&](int32_t n) { return std::tuple(n != node, -nodes_[n].priority, n); };
    return turn(a) < turn(b);
  });
  last_needed_ = nodes_[node].priority;
  const int64_t useful = by_gain_ ? promising_nodes(splits_left) : splits_left;
  // In a symmetric tree the nodes that wait are one level, and there are slots for their children.
  const int64_t size = symmetric_ ? std::ssize(waiting_)
                                  : std::min<int64_t>({std::ssize(waiting_), useful,
                                                       int64_t{state_.slots() / 2}, kLargestWave});
  std::vector<int32_t> slots = free_slots(size);
  const auto take_slot = [&] {
    const int32_t slot = slots.back();
    slots.pop_back();
    return slot;
  };
  const auto first_child = static_cast<int32_t>(nodes_.size());
  std::vector<Expansion> wave;
  for (const int32_t parent : std::span(waiting_).first(size)) {
    const int32_t slot = take_slot();
    wave.push_back(open(parent, slot, nodes_[parent].slot < 0 ? take_slot() : -1));
  }
  waiting_.erase(waiting_.begin(), waiting_.begin() + size);
  run(wave, -1);
  read_results(first_child);
}

// How many of the waiting nodes, best first, to expand when growing by gain.
int64_t Explorer::promising_nodes(int64_t splits_left) const {
  // Descendants of the best nodes will take most of the splits that are left. Larger waves than
  // this were found to waste expansions without saving any waves.
  const int64_t most = lesser(ceil_div<int64_t>(splits_left, 2), 8 + splits_left / 8);
  if (builder_.queues_work() || context_.all_ranks().size() > 1) return most;
  // Here a wave costs little, and a wasted expansion much. Successive trees end at similar gains.
  const int64_t likely = std::ranges::count_if(
      waiting_, [&](int32_t node) { return nodes_[node].priority >= 1.1 * last_needed_before_; });
  return lesser(most, greater(likely, builder_.host_threads().count() + splits_left / 48));
}

Expansion Explorer::open(int32_t parent, int32_t slot, int32_t second_slot) {
  const auto left = static_cast<int32_t>(nodes_.size());
  nodes_[parent].left = left;
  for (int32_t side = 0; side < 2; ++side) {
    nodes_.push_back(
        {nodes_[parent].key.child(symmetric_ ? -1 : -1 - side), nodes_[parent].depth + 1});
  }
  return {parent, left, slot, second_slot, discards_histograms(left)};
}

// Enough for the first `wave_size` waiting nodes, lowest last. If need be, the nodes that will be
// expanded last give up their slots, and must then build both their children's histograms from
// rows.
std::vector<int32_t> Explorer::free_slots(size_t wave_size) {
  size_t needed = 0;
  std::vector<bool> held(state_.slots());
  for (size_t position = 0; position < waiting_.size(); ++position) {
    const int32_t slot = nodes_[waiting_[position]].slot;
    if (slot >= 0) held[slot] = true;
    if (position < wave_size) needed += slot >= 0 ? 1 : 2;
  }
  std::vector<int32_t> slots;
  for (int32_t slot = 0; slot < state_.slots() && slots.size() < needed; ++slot) {
    if (!held[slot]) slots.push_back(slot);
  }
  for (auto last = waiting_.rbegin(); slots.size() < needed; ++last) {
    if (nodes_[*last].slot >= 0) slots.push_back(std::exchange(nodes_[*last].slot, -1));
  }
  std::ranges::reverse(slots);
  return slots;
}

// A whole level is the same in every tree, so it is uploaded once.
const Expansion* Explorer::upload(const std::vector<Expansion>& wave, int32_t level) {
  Memory& memory = context_.backend.tree_memory();
  if (level == std::ssize(levels_)) levels_.push_back(Buffer<Expansion>::from_host(memory, wave));
  if (level >= 0) return levels_[level].data();
  expansions_.ensure(memory, std::ssize(wave));
  memory.copy(expansions_.data(), wave.data(), wave.size() * sizeof(Expansion));
  return expansions_.data();
}

void Explorer::run(const std::vector<Expansion>& wave, int32_t level) {
  poll_interrupt();
  const auto node_count = static_cast<int32_t>(nodes_.size());
  state_.reserve_nodes(node_count);
  if (by_column_ != nullptr) {
    by_column_->divide(wave);
    if (columns_.tree_columns().empty()) return state_.open_without_search(wave);
  }
  std::vector<int32_t> built_slots;
  for (const Expansion& expansion : wave) {
    built_slots.push_back(expansion.slot);
    if (expansion.second_slot >= 0) built_slots.push_back(expansion.second_slot);
  }
  const int32_t mask_words = ceil_div(state_.on_host().binning.column_count, 32);
  const WaveView view{upload(wave, level), static_cast<int32_t>(wave.size()),
                      upload_column_masks(wave, mask_words), mask_words,
                      static_cast<int32_t>(built_slots.size())};
  state_.expect_histograms(builder_, std::move(built_slots));
  builder_.start_wave(state_.on_device(), view, node_count);
  builder_.build_histograms();
  state_.reduce_histograms(has_rows_, builder_.host_threads());
  builder_.find_splits();
}

const uint32_t* Explorer::upload_column_masks(const std::vector<Expansion>& wave, int32_t words) {
  if (!columns_.differs_by_node()) return nullptr;
  std::vector<uint32_t> masks(2 * wave.size() * words);
  for (size_t number = 0; number < (symmetric_ ? 1 : wave.size()); ++number) {
    poll_interrupt();
    for (int32_t side = 0; side < wave[number].children(); ++side) {
      const Node& child = nodes_[wave[number].left + side];
      columns_.mark_node_columns(child.depth, child.key,
                                 masks.data() + (2 * number + side) * words);
    }
  }
  column_masks_.ensure(context_.backend.tree_memory(), std::ssize(masks));
  context_.backend.tree_memory().copy(column_masks_.data(), masks.data(),
                                      masks.size() * sizeof(uint32_t));
  return column_masks_.data();
}

void Explorer::read_results(int32_t first_node) {
  const auto end = static_cast<int32_t>(nodes_.size());
  state_.fetch_nodes(first_node, end);
  by_column_ != nullptr ? by_column_->share_splits(first_node, end)
                        : state_.reduce_splits(first_node, end);
  for (int32_t number = first_node; number < end; ++number) {
    const GrowthNode& found = state_.on_host().nodes[number];
    Node& node = nodes_[number];
    if (!found.split.exists() || node.left >= 0 || !allows_grandchildren(number)) continue;
    node.slot = found.slot;
    if (by_gain_) {
      node.priority = found.parent < 0 ? found.split.gain
                                       : lesser(found.split.gain, nodes_[found.parent].priority);
    }
    waiting_.push_back(number);
  }
}

}  // namespace hornbeam
