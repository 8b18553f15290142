#pragma once

#include <cstdint>
#include <vector>

#include "compute/packed_forest.h"

// Trees laid out to be evaluated on one bit per row, so that an instruction serves hundreds of
// rows.
//
// slice:  a vector with a bit for each row of a tile.
// test:   what a split asks of a row. Splits that ask the same share one, and its slice holds the
//         rows that go right. Slice 0 is empty, and fills the trees out to complete ones.
// path:   the turns that a row takes through a tree's sliced levels, the first as the highest bit.
// listed: a tree that is deep but has few leaves, as when it was grown leaf by leaf. In place of
//         complete levels it has a list of its splits, and a row's path is its leaf's number.
// stage:  trees whose tests are few enough for the slices to stay in the cache.
namespace hornbeam::cpu::scoring {

constexpr int32_t kFewestLevels = 4;
constexpr int32_t kMostLevels = 8;  // a path is a byte
constexpr int32_t kTestsPerWord = 32;

// The numeric tests of one column, by ascending threshold, in the slices after `first_slice`. That
// one is for the rows that have a value.
struct ThresholdTests {
  int32_t position;
  int32_t first_slice;
  int32_t count;
  int32_t steps;      // of a binary search
  int32_t first_key;  // the thresholds' order keys are a heap whose root is one after this
  bool any_missing_right;
};

// Up to kTestsPerWord categorical tests of one column. They have a word for missing values, one for
// each code, and a last one for all other codes, in which a bit says that a test sends it right.
struct CategoryTests {
  int32_t position;
  int32_t first_slice;
  uint32_t last_word;
  int64_t first_word;
};

struct SlicedTree {
  int32_t index;  // among the trees of the pass
  int32_t levels;
  int64_t first;               // of its 2^levels places in `slice_of`, `ends` and `values`
  int32_t listed_splits = 0;   // 0 unless it is listed
  bool reaches_leaves = true;  // false if rows must walk on from where their paths end
};

// A listed tree numbers its leaves from left to right, and a split takes the number of its leftmost
// leaf. A row's number therefore starts at 0, and changes only when the row goes right.
struct ListedSplit {
  uint16_t node;  // packed
  uint16_t left;
  uint8_t changed_bits;
};

struct Stage {
  std::vector<SlicedTree> trees;
  std::vector<ThresholdTests> numeric;
  std::vector<int32_t> numeric_by_position;  // -1 for a column with no such tests
  std::vector<CategoryTests> categorical;    // those of a column are together
  std::vector<float> thresholds;             // by slice
  std::vector<uint32_t> missing_right;       // by slice; all bits or none
  std::vector<uint32_t> keys;
  std::vector<uint32_t> words;
};

struct SlicedForest {
  explicit SlicedForest(const ForestPass& pass);

  std::vector<Stage> stages;
  std::vector<uint16_t> slice_of;   // each node's slice; a tree's are a heap whose root is at 1
  std::vector<ListedSplit> listed;  // in the places of `slice_of`, parents first
  std::vector<uint16_t> ends;       // by path: the packed node at which it ends
  std::vector<float> values;        // by path: that node's first leaf value
  int32_t most_slices = 1;
  bool reads_values = false;  // has categorical tests, or trees deeper than their levels
};

}  // namespace hornbeam::cpu::scoring
