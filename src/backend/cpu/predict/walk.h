#pragma once

#include <array>
#include <atomic>
#include <numeric>

#include "backend/cpu/machine.h"
#include "compute/packed_forest.h"
#include "data/page.h"

// Going down trees node by node, for work too small to repay a SlicedForest, and below its levels.
namespace hornbeam::cpu::scoring {

constexpr int32_t kMostWalks = 512;

// PackedNode::goes_right, for a forest with categories, with no branch for the CPU to mispredict.
inline bool goes_right_unbranched(const PackedNode& node, float value, const uint32_t* words) {
  const uint32_t if_categorical = -static_cast<uint32_t>(node.categorical);
  const uint32_t* set = words + (bits_as<uint32_t>(node.threshold) & if_categorical);
  const uint32_t has_place =
      static_cast<uint32_t>(value >= 0) & static_cast<uint32_t>(value < static_cast<float>(set[0]));
  const auto code = static_cast<int32_t>(bits_as<float>(bits_as<uint32_t>(value) & -has_place));
  const uint32_t present_right =
      (has_place & static_cast<uint32_t>(has_bit(set + 1, code)) & if_categorical) |
      (static_cast<uint32_t>(value >= node.threshold) & ~if_categorical);
  return (present_right | static_cast<uint32_t>(is_missing(value) & node.missing_right)) != 0;
}

// Steps each of `count` walks, which hide each other's latency. goes_right(node, walk) is false at
// a leaf.
template <class Node, class GoesRight>
void step_together(const Node** at, int32_t count, int32_t steps, const GoesRight& goes_right) {
  for (; steps > 0; --steps) {
    for (int32_t walk = 0; walk < count; ++walk) {
      const Node* node = at[walk];
      at[walk] = node + (static_cast<size_t>(node->to_left) + goes_right(*node, walk));
    }
    // Keeps the compiler from fusing two steps of a walk, of which the second would only wait.
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
}

// Takes the walks to their leaves, leaving out those that have arrived. They are sorted out in a
// loop of its own, because loads queue behind a store whose address awaits a step.
template <class Node, class GoesRight>
void finish_walks(const Node** at, int32_t count, const GoesRight& goes_right) {
  std::array<int32_t, kMostWalks> going;    // NOLINT(*-member-init)
  std::array<uint8_t, kMostWalks> goes_on;  // NOLINT(*-member-init)
  std::iota(going.begin(), going.begin() + count, 0);
  const auto step = [&] {
    for (int32_t i = 0; i < count; ++i) {
      const Node* node = at[going[i]];
      at[going[i]] = node + (static_cast<size_t>(node->to_left) + goes_right(*node, going[i]));
    }
  };
  while (count > 0) {
    for (int32_t i = 0; i < count; ++i) goes_on[i] = at[going[i]]->to_left != 0;
    int32_t kept = 0;
    for (int32_t i = 0; i < count; ++i) {
      going[kept] = going[i];
      kept += goes_on[i];
    }
    count = kept;
    step();
    step();
  }
}

// From the roots of trees that are at most `depth` deep.
template <class Node, class GoesRight>
void walk_from_roots(const Node** at, int32_t count, int32_t depth, const GoesRight& goes_right) {
  constexpr int32_t kUsuallyFull = 10;  // deeper trees tend to have leaves at many depths
  step_together(at, count, depth <= kUsuallyFull ? depth : 6, goes_right);
  if (depth > kUsuallyFull) finish_walks(at, count, goes_right);
}

// Sends one row through the trees. It has a value, as a feature, for each used column.
void walk_row(const ForestPass& pass, const float* values, int64_t row);

// Sends a page's rows through a few trees by their codes. Does nothing, and returns false, if the
// trees are too many or read a column that is not stored densely.
bool walk_page(const Machine& machine, const ForestPass& pass, const Binning& binning,
               const Page& page);

// ForestPass::record for at most kMostWalks consecutive rows and some trees that add to the same
// outputs. `leaves` has `stride` places for each tree.
void record_leaves(const ForestPass& pass, std::span<const int32_t> indices, const int32_t* leaves,
                   int32_t stride, int64_t first_row, int32_t rows);

}  // namespace hornbeam::cpu::scoring
