#include "model/lightgbm_tree.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>

namespace hornbeam::lightgbm {
namespace {

// LightGBM reads any value that is at most this far from zero as zero.
constexpr double kNearZero = 1e-35F;

constexpr int64_t kCodeLimit = 1 << 24;

// A split's `decision_type` has two flags, and then its rule for missing values.
constexpr int kCategoricalFlag = 1;
constexpr int kDefaultLeftFlag = 2;
enum class Missing { kNone, kZero, kNan };

// LightGBM sends a value left if it is at most the threshold.
double edge_above(double threshold) {
  if (threshold >= -kNearZero && threshold < 0) return -kNearZero;
  if (threshold >= 0 && threshold < kNearZero) threshold = kNearZero;
  return std::nextafter(threshold, threshold == DBL_MAX ? DBL_MAX : HUGE_VAL);
}

}  // namespace

// A child is the number of a split, or the complement of a leaf's number.
struct TreeReader::Splits {
  Splits(const Section& section, size_t count)
      : columns(section.numbers<int32_t>("split_feature", count)),
        decisions(section.numbers<uint8_t>("decision_type", count)),
        left(section.numbers<int32_t>("left_child", count)),
        right(section.numbers<int32_t>("right_child", count)),
        thresholds(section.numbers<double>("threshold", count)),
        gains(section.numbers<double>("split_gain", count)) {
    const size_t sets = section.integer("num_cat", 0, static_cast<int32_t>(count));
    if (sets == 0) return;
    set_starts = section.numbers<uint32_t>("cat_boundaries", sets + 1);
    if (!std::ranges::is_sorted(set_starts)) throw InputError("'cat_boundaries' must ascend");
    set_words = section.numbers<uint32_t>("cat_threshold", set_starts.back());
  }

  // The bits of the categories that go left. Their number takes the place of a threshold.
  std::span<const uint32_t> set_of(int32_t split) const {
    const double number = thresholds[split];
    if (!(number >= 0 && number < static_cast<double>(std::ssize(set_starts) - 1))) {
      throw InputError("split ", split, " has a set of categories that does not exist");
    }
    const auto at = static_cast<size_t>(number);
    return std::span(set_words).subspan(set_starts[at], set_starts[at + 1] - set_starts[at]);
  }

  std::vector<int32_t> columns;
  std::vector<uint8_t> decisions;
  std::vector<int32_t> left, right;
  std::vector<double> thresholds, gains;
  std::vector<uint32_t> set_starts, set_words;
};

TreeReader::TreeReader(const Schema& schema, size_t file_size)
    : schema_(schema), codes_left_((int64_t{1} << 24) + 16 * static_cast<int64_t>(file_size)) {}

void TreeReader::add_category(int64_t code, int32_t node, Tree& tree) {
  if (code >= kCodeLimit) {
    throw InputError("it splits on category ", code, ", but codes must be below ", kCodeLimit);
  }
  tree.categories.push_back(static_cast<int32_t>(code));
  ++tree.nodes[node].category_count;
}

void TreeReader::add_split(const Splits& splits, int32_t split, int32_t node,
                           TreeWithEdges& result) {
  Tree& tree = result.tree.shape;
  TreeNode& ours = tree.nodes[node];
  ours.column = splits.columns[split];
  if (ours.column < 0 || ours.column >= schema_.columns) {
    throw InputError("split ", split, " reads column ", ours.column, ", but there are ",
                     schema_.columns);
  }
  ours.gain = static_cast<float>(std::clamp<double>(splits.gains[split], -FLT_MAX, FLT_MAX));
  const auto start_set = [&](size_t work) {
    codes_left_ -= static_cast<int64_t>(work);
    if (codes_left_ < 0) throw InputError("its sets of categories would take too much memory");
    ours.categorical = true;
    ours.first_category = static_cast<uint32_t>(tree.categories.size());
  };
  const int decision = splits.decisions[split];
  if ((decision & kCategoricalFlag) != 0) {
    const std::span<const uint32_t> words = splits.set_of(split);
    start_set(words.size());
    ours.missing_left = true;
    for (int64_t first = 0; uint32_t word : words) {
      for (; word != 0; word &= word - 1) add_category(first + std::countr_zero(word), node, tree);
      first += 32;
    }
    codes_left_ -= ours.category_count;
    return;
  }

  const auto missing = static_cast<Missing>(decision >> 2);
  if (missing > Missing::kNan || std::isnan(splits.thresholds[split])) {
    throw InputError("split ", split, " has an unknown 'decision_type', or no threshold");
  }
  const double edge = edge_above(splits.thresholds[split]);
  // Without a rule of their own, missing values are read as zeros.
  ours.missing_left = missing == Missing::kNone ? 0 < edge : (decision & kDefaultLeftFlag) != 0;
  if (schema_.is_categorical(ours.column)) {
    // Ordered categories, whose codes LightGBM compares as numbers.
    const int64_t codes = schema_.dictionary_size(ours.column);
    start_set(codes);
    for (int64_t code = 0; code < codes; ++code) {
      const bool is_missing = code == 0 && missing == Missing::kZero;
      if (is_missing ? !ours.missing_left : static_cast<double>(code) >= edge)
        add_category(code, node, tree);
    }
    return;
  }
  result.edges[node] = edge;
  if (ours.missing_left != (0 < edge)) {
    (missing == Missing::kZero ? result.zero_is_missing : result.zero_is_present) = true;
  }
}

TreeWithEdges TreeReader::read(const Section& section, double scale) {
  if (section.has("is_linear") && section.integer("is_linear", 0, 1) == 1) {
    throw InputError("it has linear leaves (linear_tree), which cannot be converted");
  }
  const int32_t leaves = section.integer("num_leaves", 1, 1 << 29);
  const auto values = section.numbers<double>("leaf_value", leaves);
  TreeWithEdges result{imported_leaf(1), std::vector<double>(2 * leaves - 1)};
  ImportedTree& tree = result.tree;
  if (leaves == 1) {
    tree.values[0] = values[0] * scale;
    tree.shape.nodes[0].cover = 1;
    return result;
  }
  // LightGBM's Shapley values weigh a node by its rows, and not by their hessians.
  const auto rows = section.numbers<int64_t>("leaf_count", leaves);
  const Splits splits(section, leaves - 1);
  std::vector<int32_t> theirs{0};  // for each of our nodes
  std::vector<bool> reached(2 * leaves - 1);
  for (int32_t node = 0; node < std::ssize(theirs); ++node) {
    const int32_t child = theirs[node];
    if (child < -leaves || child >= leaves - 1)
      throw InputError("child ", child, " does not exist");
    if (reached[child + leaves]) {
      throw InputError("child ", child, " is reached twice, so the nodes do not form a tree");
    }
    reached[child + leaves] = true;
    if (child < 0) {
      tree.values[node] = values[~child] * scale;
      tree.shape.nodes[node].cover = static_cast<float>(rows[~child]);
      continue;
    }
    add_split(splits, child, node, result);
    tree.branch(node);
    theirs.insert(theirs.end(), {splits.left[child], splits.right[child]});
    // Our sets hold the categories that go right.
    if ((splits.decisions[child] & kCategoricalFlag) != 0)
      std::swap(theirs.end()[-2], theirs.back());
  }
  if (theirs.size() != reached.size())
    throw InputError("the root does not reach all of its leaves");
  tree.sum_up();
  return result;
}

}  // namespace hornbeam::lightgbm
