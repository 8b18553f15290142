#include "backend/cpu/predict/sliced_forest.h"

#include <algorithm>
#include <bit>
#include <span>
#include <string_view>
#include <tuple>
#include <unordered_map>

namespace hornbeam::cpu::scoring {
namespace {

// A stage ends with the tree that takes it past this many slices.
constexpr int32_t kEnoughSlices = 16384;
static_assert(kEnoughSlices + (kTestsPerWord << kMostLevels) <= UINT16_MAX);

// Vector look-ups read whole vectors.
constexpr size_t kOverrun = 32;

struct Test {
  PackedNode split;
  std::span<const uint32_t> set;  // its number of bits, and then the bits

  auto rank() const {
    return std::tuple(split.categorical, split.column,
                      split.categorical ? set[0] : order_key(split.threshold), split.missing_right);
  }

  bool operator==(const Test& other) const {
    return rank() == other.rank() && std::ranges::equal(set, other.set);
  }
};

struct HashOfTest {
  size_t operator()(const Test& test) const noexcept {
    const std::string_view bytes(reinterpret_cast<const char*>(test.set.data()),
                                 test.set.size_bytes());
    const size_t content =
        bytes.empty() ? order_key(test.split.threshold) : std::hash<std::string_view>()(bytes);
    return content + (static_cast<size_t>(test.split.column) << 32);
  }
};

class StageBuilder {
 public:
  StageBuilder(const ForestPass& pass, SlicedForest& sliced)
      : forest_(pass.view()),
        sliced_(sliced),
        first_place_(sliced.slice_of.size()),
        kinds_seen_(pass.forest->used_columns().size()) {
    stage_.numeric_by_position.assign(kinds_seen_.size(), -1);
  }

  bool is_full() const { return slices_needed_ >= kEnoughSlices; }

  void add_tree(int32_t index) {
    const PackedTree& tree = forest_.trees[index];
    // A listed split costs about as much as four places of a heap.
    const int32_t splits = tree.nodes / 2;
    const bool is_listed = splits < (1 << kMostLevels) && tree.depth > kFewestLevels &&
                           (tree.depth > kMostLevels || 4 * splits < (1 << tree.depth));
    const auto bits = static_cast<int32_t>(std::bit_width(static_cast<uint32_t>(splits)));
    const int32_t levels = clamped(is_listed ? bits : tree.depth, kFewestLevels, kMostLevels);
    const SlicedTree sliced{index, levels, std::ssize(sliced_.slice_of), is_listed ? splits : 0,
                            is_listed || tree.depth <= levels};
    stage_.trees.push_back(sliced);
    sliced_.reads_values |= !sliced.reaches_leaves;
    const size_t places = sliced.first + (1 << levels);
    sliced_.slice_of.resize(places);
    sliced_.ends.resize(places);
    sliced_.values.resize(places);
    if (is_listed) return list(sliced);
    place(sliced, 0, 1, levels);
  }

  // Until now `slice_of` has held the tests' numbers, from 1 on in the order of their first use.
  Stage finish() {
    std::vector<std::pair<Test, uint16_t>> tests(numbers_.begin(), numbers_.end());
    std::ranges::sort(tests, {}, [](const auto& test) { return test.first.rank(); });
    std::vector<uint16_t> slice_by_number(tests.size() + 1);
    add_slices(1);
    for (size_t first = 0, end = 0; first < tests.size(); first = end) {
      const PackedNode& split = tests[first].first.split;
      std::vector<Test> together;
      for (; end < tests.size(); ++end) {
        const PackedNode& next = tests[end].first.split;
        if (next.column != split.column || next.categorical != split.categorical) break;
        if (split.categorical && together.size() == kTestsPerWord) break;
        together.push_back(tests[end].first);
      }
      int32_t slice = split.categorical ? add_categories(together) : add_thresholds(together);
      for (size_t i = first; i < end; ++i) slice_by_number[tests[i].second] = slice++;
    }
    for (uint16_t& slice : std::span(sliced_.slice_of).subspan(first_place_)) {
      slice = slice_by_number[slice];
    }
    stage_.keys.resize(stage_.keys.size() + kOverrun);
    sliced_.most_slices = greater(sliced_.most_slices, add_slices(0));
    return std::move(stage_);
  }

 private:
  // Puts a packed node, and those below it, at a place of the heap with `levels` to go.
  void place(const SlicedTree& sliced, int32_t position, int32_t at, int32_t levels) {
    const PackedTree& tree = forest_.trees[sliced.index];
    const PackedNode& node = forest_.nodes[tree.first_node + position];
    if (node.is_leaf() || levels == 0) {
      return end_path(sliced, (at << levels) - (1 << sliced.levels), position);
    }
    sliced_.slice_of[sliced.first + at] = number_of(node);
    place(sliced, position + node.to_left, 2 * at, levels - 1);
    place(sliced, position + node.to_left + 1, 2 * at + 1, levels - 1);
  }

  void list(const SlicedTree& sliced) {
    const PackedTree& tree = forest_.trees[sliced.index];
    const PackedNode* nodes = forest_.nodes + tree.first_node;
    std::vector<int32_t> leaves_below(tree.nodes, 1);
    for (int32_t at = tree.nodes - 1; at >= 0; --at) {
      const int32_t left = at + nodes[at].to_left;
      if (!nodes[at].is_leaf()) leaves_below[at] = leaves_below[left] + leaves_below[left + 1];
    }
    sliced_.listed.resize(sliced_.slice_of.size());
    std::vector<int32_t> numbers(tree.nodes);
    int64_t place = sliced.first;
    for (int32_t at = 0; at < tree.nodes; ++at) {
      if (nodes[at].is_leaf()) {
        end_path(sliced, numbers[at], at);
        continue;
      }
      const int32_t left = at + nodes[at].to_left;
      numbers[left] = numbers[at];
      numbers[left + 1] = numbers[at] + leaves_below[left];
      sliced_.slice_of[place] = number_of(nodes[at]);
      sliced_.listed[place++] = {static_cast<uint16_t>(at), static_cast<uint16_t>(left),
                                 static_cast<uint8_t>(numbers[at] ^ numbers[left + 1])};
    }
  }

  void end_path(const SlicedTree& sliced, int32_t path, int32_t position) {
    const PackedTree& tree = forest_.trees[sliced.index];
    sliced_.ends[sliced.first + path] = static_cast<uint16_t>(position);
    sliced_.values[sliced.first + path] =
        forest_.leaf_values[tree.first_value + int64_t{position} * tree.width];
  }

  uint16_t number_of(const PackedNode& split) {
    Test test{split};
    if (split.categorical) {
      const uint32_t* set = forest_.category_words + bits_as<uint32_t>(split.threshold);
      test.set = {set, 1 + ceil_div(set[0], 32U)};
    }
    const auto [entry, is_new] = numbers_.try_emplace(test, numbers_.size() + 1);
    if (is_new) {
      const uint8_t kind = split.categorical ? 2 : 1;
      const int32_t spare_slices = split.categorical ? kTestsPerWord - 1 : 1;
      slices_needed_ += 1 + ((kinds_seen_[split.column] & kind) == 0 ? spare_slices : 0);
      kinds_seen_[split.column] |= kind;
    }
    return entry->second;
  }

  // Returns the first of them.
  int32_t add_slices(int32_t count) {
    const auto first = static_cast<int32_t>(stage_.thresholds.size());
    stage_.thresholds.resize(first + count);
    stage_.missing_right.resize(first + count);
    return first;
  }

  // These two return the first test's slice.
  int32_t add_thresholds(std::span<const Test> tests) {
    const auto count = static_cast<int32_t>(tests.size());
    ThresholdTests column{.position = tests[0].split.column,
                          .first_slice = add_slices(count + 1),
                          .count = count,
                          .steps = static_cast<int32_t>(std::bit_width(tests.size())),
                          .first_key = static_cast<int32_t>(stage_.keys.size()),
                          .any_missing_right = false};
    stage_.keys.resize(column.first_key + (1 << column.steps), UINT32_MAX);
    for (int32_t rank = 1; rank <= count; ++rank) {
      const PackedNode& split = tests[rank - 1].split;
      stage_.thresholds[column.first_slice + rank] = split.threshold;
      stage_.missing_right[column.first_slice + rank] = split.missing_right ? UINT32_MAX : 0;
      column.any_missing_right |= split.missing_right;
      const int height = std::countr_zero(static_cast<uint32_t>(rank));
      const int32_t at = ((1 << column.steps) + rank) >> (height + 1);
      stage_.keys[column.first_key + at] = order_key(split.threshold);
    }
    stage_.numeric_by_position[column.position] = static_cast<int32_t>(stage_.numeric.size());
    stage_.numeric.push_back(column);
    return column.first_slice + 1;
  }

  int32_t add_categories(std::span<const Test> tests) {
    const CategoryTests column{tests[0].split.column, add_slices(kTestsPerWord),
                               tests.back().set[0] + 1, std::ssize(stage_.words)};
    stage_.words.resize(column.first_word + column.last_word + 1);
    uint32_t* words = &stage_.words[column.first_word];
    uint32_t bit = 1;
    for (const Test& test : tests) {
      if (test.split.missing_right) words[0] |= bit;
      for (size_t word = 1; word < test.set.size(); ++word) {
        for (uint32_t codes = test.set[word]; codes != 0; codes &= codes - 1) {
          words[1 + 32 * (word - 1) + std::countr_zero(codes)] |= bit;
        }
      }
      bit <<= 1;
    }
    stage_.categorical.push_back(column);
    sliced_.reads_values = true;
    return column.first_slice;
  }

  ForestView forest_;
  SlicedForest& sliced_;
  size_t first_place_;
  Stage stage_;
  std::unordered_map<Test, uint16_t, HashOfTest> numbers_;
  std::vector<uint8_t> kinds_seen_;  // by position: a bit for each kind of test
  int32_t slices_needed_ = 1;
};

}  // namespace

SlicedForest::SlicedForest(const ForestPass& pass) {
  const std::vector<int32_t> order = pass.forest->order_by_output(pass.first_tree, pass.end_tree);
  for (auto next = order.begin(); next != order.end();) {
    StageBuilder builder(pass, *this);
    while (next != order.end() && !builder.is_full()) builder.add_tree(*next++);
    stages.push_back(builder.finish());
  }
  values.resize(values.size() + kOverrun);
}

}  // namespace hornbeam::cpu::scoring
