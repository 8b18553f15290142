#pragma once

#include "base/portable.h"
#include "math/float_bits.h"

// Which way a row goes at a node of a trained tree.
namespace hornbeam {

// Infinite feature values count as the largest finite ones, so that every threshold is finite.
HB_PORTABLE float as_feature(float value) { return clamped(value, -kLargestFloat, kLargestFloat); }

HB_PORTABLE bool has_bit(const uint32_t* words, uint32_t bit) {
  return ((words[bit / 32] >> (bit % 32)) & 1) != 0;
}

HB_PORTABLE void set_bit(uint32_t* words, uint32_t bit) { words[bit / 32] |= 1U << (bit % 32); }

// Children are adjacent. A leaf is its own left child and sends every row left, so rows can step
// through trees together, as many times as the deepest is deep.
struct alignas(16) PackedNode {
  // At a categorical split, the bits of this are the position of the node's set in the category
  // words: its number of bits, and then the bits.
  float threshold;
  int32_t to_left;  // how many nodes further on the left child is
  int32_t column;
  bool missing_right;
  bool categorical;

  HB_PORTABLE bool is_leaf() const { return to_left == 0; }

  HB_PORTABLE bool goes_right_of_threshold(float value) const {
    return static_cast<bool>(static_cast<int>(value >= threshold) |
                             static_cast<int>(is_missing(value) & missing_right));
  }

  // `value` has been through as_feature.
  HB_PORTABLE bool goes_right(float value, const uint32_t* category_words) const {
    if (is_missing(value)) return missing_right;
    if (!categorical) return value >= threshold;
    const uint32_t* set = category_words + bits_as<uint32_t>(threshold);
    return value >= 0 && value < static_cast<float>(set[0]) &&
           has_bit(set + 1, static_cast<uint32_t>(value));
  }
};

struct PackedTree {
  int64_t first_node;
  int64_t first_value;  // `width` leaf values for each node, weight included
  int32_t depth;
  int32_t output;
  int32_t width;
  int32_t nodes;
};

struct ForestView {
  const PackedTree* trees;
  const PackedNode* nodes;
  const float* leaf_values;
  const int32_t* node_numbers;  // each packed node's number in the model's tree
  const uint32_t* category_words;
  int32_t tree_count;
};

}  // namespace hornbeam
