#include <algorithm>
#include <cstdlib>
#include <new>
#include <thread>

#include "backends.h"
#include "booster/booster.h"
#include "ingest/binner.h"
#include "predict/predictor.h"
#include "random_table.h"

namespace {
thread_local int64_t allocations = 0;
}

// Not inlined, so that the compiler does not take `free` for the wrong way to undo `new`.
__attribute__((noinline)) void* operator new(size_t bytes) {
  ++allocations;
  if (void* block = std::malloc(bytes + 1)) return block;
  throw std::bad_alloc();
}
__attribute__((noinline)) void* operator new(size_t bytes, const std::nothrow_t&) noexcept {
  ++allocations;
  return std::malloc(bytes + 1);
}
__attribute__((noinline)) void operator delete(void* block) noexcept { std::free(block); }
__attribute__((noinline)) void operator delete(void* block, size_t) noexcept { std::free(block); }

namespace hornbeam {
namespace {

struct ForestShape {
  const char* name;
  int32_t trees;
  int32_t depth;
  int32_t columns = 12;
  int32_t outputs = 1;
  int32_t vector_every = 0;  // every so many trees has vector leaves
  int32_t split_percent = 90;
  bool categories = true;
  bool lopsided = false;
  int32_t first_scarce = INT32_MAX;
};

constexpr ForestShape kShapes[] = {
    {.name = "one tree", .trees = 1, .depth = 7},
    {.name = "one deep tree", .trees = 1, .depth = 14, .split_percent = 80},
    {.name = "leaves alone", .trees = 9, .depth = 0},
    {.name = "stumps", .trees = 70, .depth = 1},
    {.name = "few thresholds", .trees = 12, .depth = 5, .categories = false},
    {.name = "complete", .trees = 131, .depth = 6, .categories = false},
    {.name = "complete stumps", .trees = 230, .depth = 1, .categories = false},
    {.name = "complete and deep", .trees = 34, .depth = 10, .categories = false},
    {.name = "complete classes", .trees = 110, .depth = 4, .outputs = 5, .categories = false},
    {.name = "hundreds of thresholds", .trees = 20, .depth = 6, .columns = 3},
    {.name = "several stages", .trees = 160, .depth = 8, .columns = 60, .split_percent = 97},
    {.name = "ten levels", .trees = 9, .depth = 10, .columns = 4},
    {.name = "deep", .trees = 9, .depth = 16, .split_percent = 70},
    {.name = "lopsided", .trees = 9, .depth = 150, .lopsided = true},
    {.name = "32 listed leaves", .trees = 5, .depth = 31, .lopsided = true},
    {.name = "33 listed leaves", .trees = 5, .depth = 32, .lopsided = true},
    {.name = "256 listed leaves", .trees = 2, .depth = 255, .lopsided = true},
    {.name = "too many leaves to list", .trees = 2, .depth = 256, .lopsided = true},
    {.name = "few leaves", .trees = 40, .depth = 11, .split_percent = 55},
    {.name = "classes", .trees = 37, .depth = 4, .outputs = 5},
    {.name = "vector leaves", .trees = 19, .depth = 9, .outputs = 11, .vector_every = 1},
    {.name = "both leaves", .trees = 25, .depth = 3, .outputs = 3, .vector_every = 4},
    {.name = "scarce", .trees = 30, .depth = 6, .columns = 90, .first_scarce = 20},
    {.name = "wide", .trees = 40, .depth = 6, .columns = 1500, .first_scarce = 20},
};

constexpr float kOddValues[] = {INFINITY, -INFINITY, kLargestFloat, -kLargestFloat,
                                0.0F,     -0.0F,     1e-45F,        -0.5F};

// Random trees over a table, and what the definition in model/tree.h says of them.
class RandomForest {
 public:
  RandomForest(const ForestShape& shape, const RandomTable& data) : shape_(shape), data_(data) {
    trees_.resize(shape.trees);
    for (int32_t index = 0; index < shape.trees; ++index) {
      Tree& tree = trees_[index];
      const bool is_vector = shape.vector_every > 0 && index % shape.vector_every == 0;
      tree.leaf_width = is_vector ? shape.outputs : 1;
      grow(tree, shape.depth);
      for (size_t i = 0; i < tree.nodes.size() * tree.leaf_width; ++i) {
        tree.leaf_values.push_back(std::normal_distribution<float>()(random_));
      }
      weighted.push_back(
          {&tree, is_vector ? 0 : index % shape.outputs, index % 3 == 1 ? 0.3F : 1.0F});
    }
  }

  // A plane for each tree.
  std::vector<float> leaves_of(const RandomTable& rows) const {
    std::vector<float> leaves;
    for (const Tree& tree : trees_) {
      for (int64_t row = 0; row < rows.rows; ++row) {
        leaves.push_back(static_cast<float>(leaf_of(tree, rows, row)));
      }
    }
    return leaves;
  }

  std::vector<float> margins_from(const std::vector<float>& leaves, TreeRange range) const {
    const size_t rows = leaves.size() / trees_.size();
    std::vector<float> margins(rows * shape_.outputs);
    for (int32_t index = range.first; index < range.end; ++index) {
      const auto& [tree, output, weight] = weighted[index];
      for (size_t row = 0; row < rows; ++row) {
        const auto leaf = static_cast<size_t>(leaves[index * rows + row]);
        for (int32_t k = 0; k < tree->leaf_width; ++k) {
          margins[(output + k) * rows + row] +=
              weight * tree->leaf_values[leaf * tree->leaf_width + k];
        }
      }
    }
    return margins;
  }

  std::vector<WeightedTree> weighted;

 private:
  int32_t below(int64_t limit) { return static_cast<int32_t>(random_() % limit); }

  int32_t grow(Tree& tree, int32_t depth) {
    const auto number = static_cast<int32_t>(tree.nodes.size());
    tree.nodes.emplace_back();
    if (depth == 0 || (number > 2 && !shape_.lopsided && below(100) >= shape_.split_percent)) {
      return number;
    }
    TreeNode node{.column = below(shape_.columns), .missing_left = below(2) == 0};
    node.categorical = shape_.categories && data_.schema.is_categorical(node.column);
    node.threshold = below(20) == 0 ? kOddValues[below(std::size(kOddValues))]
                                    : data_.at(below(data_.rows), node.column);
    if (std::isnan(node.threshold)) node.threshold = std::normal_distribution<float>()(random_);
    // So that rows get far down.
    if (shape_.lopsided && below(8) > 0) node = {.threshold = -2.5F - 0.01F * below(100)};
    if (node.categorical) {
      node.first_category = static_cast<uint32_t>(tree.categories.size());
      for (int32_t code = 0, end = below(node.column == 6 ? 330 : 24); code < end; ++code) {
        if (below(2) == 0) tree.categories.push_back(code);
      }
      node.category_count = static_cast<uint32_t>(tree.categories.size()) - node.first_category;
    }
    node.left = grow(tree, shape_.lopsided ? 0 : depth - 1);
    node.right = grow(tree, depth - 1);
    tree.nodes[number] = node;
    return number;
  }

  static int32_t leaf_of(const Tree& tree, const RandomTable& rows, int64_t row) {
    const TreeNode* const nodes = tree.nodes.data();
    const TreeNode* node = nodes;
    while (node->left >= 0) {
      const float value = rows.at(row, node->column);
      bool left = node->missing_left;
      if (value == value && node->categorical) {
        const auto set = tree.categories_of(*node);
        left = value < 0 || value > 1e6F ||
               !std::binary_search(set.begin(), set.end(), static_cast<int32_t>(value));
      } else if (value == value) {
        left = as_feature(value) < node->threshold;
      }
      node = nodes + (left ? node->left : node->right);
    }
    return static_cast<int32_t>(node - nodes);
  }

  ForestShape shape_;
  const RandomTable& data_;
  std::mt19937_64 random_{7};
  std::vector<Tree> trees_;
};

constexpr int64_t kRows = 700;

class PredictTest : public OnEveryBackend {
 protected:
  void expect_plain_results(const RandomForest& forest, const ForestShape& shape,
                            const RandomTable& values, std::initializer_list<Rows> forms) {
    const PackedForest packed(backend().memory(), forest.weighted);
    const std::vector<float> leaves = forest.leaves_of(values);
    for (const TreeRange range : {TreeRange{0, shape.trees}, {shape.trees / 2, shape.trees}}) {
      const std::vector<float> margins = forest.margins_from(leaves, range);
      for (const Rows rows : forms) {
        const auto sums = Buffer<float>::zeros(backend().memory(), shape.outputs * kRows);
        add_trees(backend(), packed, range, rows, sums.data());
        EXPECT_TRUE(sums.to_host() == margins) << "from tree " << range.first;
        const Buffer<float> found(backend().memory(), (range.end - range.first) * kRows);
        find_leaves(backend(), packed, range, rows, found.data());
        EXPECT_TRUE(
            std::ranges::equal(found.to_host(), std::span(leaves).subspan(range.first * kRows)));
      }
    }
  }
};

TEST_P(PredictTest, RawRowsInAnyBatchesGetThePlainResults) {
  for (const ForestShape& shape : kShapes) {
    SCOPED_TRACE(shape.name);
    RandomTable data(kRows, shape.columns, 1, shape.first_scarce);
    for (size_t i = 0; i < data.values.size() / 97; ++i) {
      data.values[i * 97] = kOddValues[i % std::size(kOddValues)];
    }
    // The first batch of 30 is walked, and the second is sliced.
    const Table dense = cut_at(data.dense(), {0, 1, 31, 61, kRows});
    const Table sparse = cut_at(data.sparse(), {0, 3, kRows});
    expect_plain_results(RandomForest(shape, data), shape, data, {&dense, &sparse});
  }
}

TEST_P(PredictTest, BinnedRowsReadAsTheSmallestValuesOfTheirBins) {
  for (const ForestShape& shape : kShapes) {
    SCOPED_TRACE(shape.name);
    RandomTable data(kRows, shape.columns, 2, shape.first_scarce);
    const Table dense = data.dense();
    const auto binning = choose_bins(context(), rows_of(dense), nullptr, 400);
    const BinnedMatrix binned = bin_rows(backend(), rows_of(dense), binning, 600);
    const RandomForest forest(shape, data);
    for (size_t i = 0; i < data.values.size(); ++i) {
      const BinnedColumn& column = binning->columns[i % shape.columns];
      const int32_t code = code_of(data.values[i], column, binning->edges.data());
      data.values[i] = code == 0 ? NAN : binning->edges[column.first_cell + code];
    }
    expect_plain_results(forest, shape, data, {&binned});
  }
}

HB_ON_EVERY_BACKEND(PredictTest);

Model model_of(const RandomForest& forest, const ForestShape& shape, const char* objective) {
  Model model{.schema = {.columns = shape.columns},
              .objective = objective,
              .num_class = shape.outputs > 1 ? shape.outputs : 0,
              .base_score = std::vector<float>(shape.outputs, 0.25F)};
  for (const auto& [tree, output, weight] : forest.weighted) {
    model.trees.push_back(*tree);
    model.tree_outputs.push_back(output);
    model.tree_weights.push_back(weight);
  }
  model.round_starts.push_back(shape.trees);
  return model;
}

TEST(SingleRows, EqualBatchesOnEveryThreadAndAllocateNothing) {
  for (const auto& [objective, outputs] :
       {std::pair("binary:logistic", 1), {"multi:softprob", 3}, {"multi:softmax", 3}}) {
    const ForestShape shape{.trees = 90, .depth = 5, .outputs = outputs};
    const RandomTable data(40, shape.columns, 3);
    Booster booster;
    booster.set_model(model_of(RandomForest(shape, data), shape, objective));
    for (const Predicted kind : {Predicted::kValues, Predicted::kMargins, Predicted::kLeaves}) {
      const Prediction batch = booster.predict(data.dense(), nullptr, {.kind = kind}, {});
      const int64_t width = batch.shape.size() > 1 ? batch.shape[1] : 1;
      const auto check_rows = [&] {
        std::vector<float> out(shape.trees);
        const int64_t before = allocations;
        bool same = true;
        for (int64_t row = 0; row < data.rows; ++row) {
          const auto values = std::span(data.values).subspan(row * shape.columns, shape.columns);
          same &= booster.predict_row(values, {.kind = kind}, out) == width &&
                  std::equal(out.data(), out.data() + width, batch.values.data() + row * width);
        }
        EXPECT_EQ(allocations, before) << objective;
        EXPECT_TRUE(same) << objective;
      };
      const std::jthread other(check_rows);
      check_rows();
    }
    std::vector<float> row(shape.columns);
    EXPECT_THROW(booster.predict_row(std::span(row).first(5), {}, row), InputError);
    EXPECT_THROW(booster.predict_row(row, {}, {}), InputError);
  }
}

}  // namespace
}  // namespace hornbeam
