#include "train/grower.h"

#include <functional>
#include <map>
#include <set>

#include "backends.h"
#include "ingest/binner.h"
#include "plain_backend.h"
#include "predict/predictor.h"
#include "random_table.h"
#include "ranks.h"

namespace hornbeam {
namespace {

struct Case {
  std::string name;
  std::function<void(Case&)> adjust;
  Params params{.max_cat_to_onehot = 4};
  int64_t rows = 3000;
  int32_t columns = 13;
  int32_t first_scarce = INT32_MAX;
  int32_t outputs = 1;
  std::function<void(int64_t, GradientPair&)> distort = [](int64_t, GradientPair&) {};
  std::function<float(int64_t, int32_t, float)> reshape = [](int64_t, int32_t, float value) {
    return value;
  };
};

uint64_t draw_below(int64_t row, int64_t salt, int limit) {
  return static_cast<uint64_t>(RandomKey().child(salt).child(row).uniform() * limit);
}

// After the first nine columns: one-hot sets of 20, and every seventh with three values or none.
float few_values(int64_t row, int32_t column, float value) {
  if (column < 9) return value;
  const uint64_t own = draw_below(row, -column, 4);
  if (column % 7 == 0) return own == 0 ? NAN : static_cast<float>(own);
  return draw_below(row, column / 20, 20) == static_cast<uint64_t>(column % 20) ? 1 : 0;
}

float missing_in_blocks(int64_t row, int32_t column, float value) {
  return draw_below(row, column / 11, 3) == 0 ? value : NAN;
}

void scale_by(GradientPair& pair, float factor) {
  pair = {pair.gradient * factor, pair.hessian * factor};
}

void make_wild(int64_t row, GradientPair& pair) {
  if (row == 5) pair = {1e9F, 1e7F};
}

void make_symmetric(Case& c) {
  c.params.grow_policy = "symmetric";
  c.params.max_cat_to_onehot = 1000;
}

const std::vector<Case>& cases() {
  static const std::vector<Case> all{
      {"defaults", [](Case&) {}},
      {"stump", [](Case& c) { c.params.max_depth = 1; }},
      {"no_split", [](Case& c) { c.params.min_split_loss = 1e30F; }},
      {"one_column", [](Case& c) { c.columns = 1; }},
      {"three_blocks", [](Case& c) { c.columns = 70, c.params.max_depth = 3; }},
      {"no_column_copy", [](Case& c) { c.columns = 150, c.rows = 500, c.params.max_depth = 3; }},
      {"sparse",
       [](Case& c) { c.columns = 400, c.first_scarce = 3, c.rows = 400, c.params.max_depth = 4; }},
      {"sparse_many_bins",
       [](Case& c) { c.columns = 170, c.first_scarce = 0, c.params.max_depth = 3; }},
      {"sparse_counts",
       [](Case& c) {
         c.columns = 300, c.first_scarce = 0, c.rows = 2500, c.params.max_depth = 4;
         c.params.colsample_bytree = 0.8F, c.params.colsample_bynode = 0.8F;
         c.params.subsample = 0.7F;
         c.reshape = [](int64_t, int32_t, float value) { return std::floor(value); };
       }},
      {"bundles", [](Case& c) { c.columns = 60, c.rows = 5000, c.reshape = few_values; }},
      {"bundles_of_wide_gradients",
       [](Case& c) {
         c.columns = 40, c.reshape = few_values, c.distort = make_wild, c.outputs = 2;
         c.params.colsample_bytree = 0.5F, c.params.subsample = 0.8F, c.params.max_depth = 4;
       }},
      {"bundles_of_many_columns",
       [](Case& c) {
         c.columns = 330, c.rows = 1200, c.reshape = few_values, c.params.max_depth = 3;
       }},
      {"few_columns_of_many",
       [](Case& c) { c.columns = 150, c.rows = 600, c.params.colsample_bytree = 0.3F; }},
      {"few_bundles_of_many",
       [](Case& c) {
         c.columns = 110, c.rows = 1200, c.params.colsample_bytree = 0.1F;
         c.reshape = [](int64_t row, int32_t column, float value) {
           return column < 60 ? few_values(row, column, value) : value;
         };
       }},
      {"blocks_of_short_rows",
       [](Case& c) {
         c.rows = 600'000, c.columns = 2, c.params.max_depth = 4, c.params.max_bin = 8;
       }},
      {"small_nodes_among_blocks",
       [](Case& c) {
         c.rows = 600'000, c.columns = 2, c.params.max_depth = 5, c.params.subsample = 0.003F;
       }},
      {"small_nodes",
       [](Case& c) {
         c.rows = 700, c.columns = 45, c.params.max_depth = 7, c.params.colsample_bynode = 0.5F;
       }},
      {"missing_in_blocks",
       [](Case& c) { c.columns = 40, c.reshape = missing_in_blocks, c.params.max_depth = 3; }},
      {"tiny_gradients",
       [](Case& c) {
         c.params.reg_lambda = 0, c.params.min_child_weight = 0, c.params.max_depth = 3;
         c.distort = [](int64_t, GradientPair& pair) { scale_by(pair, 1e-38F); };
       }},
      {"vanishing_hessians",
       [](Case& c) {
         c.params.reg_lambda = 1e8F, c.params.max_depth = 3;
         c.distort = [](int64_t row, GradientPair& pair) {
           pair.hessian *= row % 3 == 0 ? 1e-43F : 90;
         };
       }},
      {"shorts_of_few_bins",
       [](Case& c) {
         c.params.max_bin = 400, c.columns = 30, c.params.max_depth = 3;
         c.params.colsample_bytree = 0.8F;
       }},
      {"shorts_whose_counters_overflow",
       [](Case& c) {
         c.params.max_bin = 300, c.columns = 2, c.rows = 600'000, c.params.max_depth = 2;
         c.reshape = [](int64_t row, int32_t, float value) { return row % 8 == 0 ? value : 0; };
       }},
      {"shorts", [](Case& c) { c.params.max_bin = 2500, c.columns = 22, c.params.max_depth = 3; }},
      {"column_beyond_shared_memory",
       [](Case& c) {
         c.params.max_bin = 65536, c.rows = 12'000, c.columns = 3, c.params.max_depth = 3;
       }},
      {"counters_wrap",
       [](Case& c) {
         c.rows = 150'000, c.columns = 2, c.params.max_depth = 3;
         c.distort = [](int64_t, GradientPair& pair) { pair = {pair.gradient - 26, 0.99F}; };
       }},
      {"wide", [](Case& c) { c.distort = make_wild; }},
      {"wide_sparse",
       [](Case& c) {
         c.distort = make_wild, c.columns = 60, c.first_scarce = 9, c.params.max_depth = 4;
       }},
      {"negative_hessians",
       [](Case& c) {
         c.distort = [](int64_t row, GradientPair& pair) { pair.hessian *= row % 4 == 0 ? -1 : 1; };
       }},
      {"penalties",
       [](Case& c) {
         c.params.reg_alpha = 2, c.params.max_delta_step = 0.5F, c.params.min_split_loss = 3;
         c.params.min_child_weight = 9;
       }},
      {"no_penalties", [](Case& c) { c.params.reg_lambda = 0, c.params.min_child_weight = 0; }},
      {"sampling",
       [](Case& c) {
         c.params.subsample = 0.6F, c.params.colsample_bytree = 0.7F;
         c.params.colsample_bylevel = 0.8F, c.params.colsample_bynode = 0.7F;
       }},
      {"gradient_based",
       [](Case& c) { c.params.subsample = 0.3F, c.params.sampling_method = "gradient_based"; }},
      {"lossguide",
       [](Case& c) {
         c.params.grow_policy = "lossguide", c.params.max_leaves = 40, c.params.max_depth = 0;
         c.params.subsample = 0.8F;
       }},
      {"depthwise_leaves", [](Case& c) { c.params.max_leaves = 21; }},
      {"unlimited_depth", [](Case& c) { c.params.max_depth = 0, c.rows = 400, c.columns = 3; }},
      {"constraints",
       [](Case& c) {
         c.params.monotone_constraints = {1, -1, 1};
         c.params.interaction_constraints = {{0, 1, 2}, {2, 5}};
       }},
      {"min_samples_leaf", [](Case& c) { c.params.min_samples_leaf = 70; }},
      {"random_thresholds", [](Case& c) { c.params.random_thresholds = 3; }},
      {"random_thresholds_of_odd_hessians",
       [](Case& c) {
         c.rows = 900, c.params.random_thresholds = 2, c.params.min_child_weight = 0;
         c.distort = [](int64_t row, GradientPair& pair) {
           pair.hessian *= row % 90 == 0 ? -3 : row % 3 == 0 ? 0 : 1;
         };
       }},
      {"smoothed_categories",
       [](Case& c) { c.params.cat_smooth = 8, c.params.cat_l2 = 5, c.params.min_cat_weight = 6; }},
      {"vector_leaves_drawn_and_smoothed",
       [](Case& c) {
         c.outputs = 3, c.params.max_depth = 4, c.params.random_thresholds = 40;
         c.params.cat_smooth = 8, c.params.min_cat_weight = 6;
       }},
      {"vector_leaves",
       [](Case& c) {
         c.outputs = 3, c.params.monotone_constraints = {1}, c.params.min_samples_leaf = 5;
         c.params.max_depth = 4;
       }},
      {"one_category_at_a_time", [](Case& c) { c.params.max_cat_to_onehot = 1000; }},
      {"one_category_with_missing_values_and_counts",
       [](Case& c) {
         c.params.max_cat_to_onehot = 1000, c.params.min_samples_leaf = 4, c.params.reg_alpha = 1;
         c.reshape = [](int64_t row, int32_t column, float value) {
           return column < 4 || column > 6 ? 0 : row % 9 == 0 ? NAN : value;
         };
       }},
      {"symmetric", make_symmetric},
      {"symmetric_drawn_and_sampled",
       [](Case& c) {
         make_symmetric(c), c.params.random_thresholds = 4;
         c.params.subsample = 0.7F, c.params.colsample_bynode = 0.6F, c.rows = 500;
       }},
      {"symmetric_with_limits",
       [](Case& c) {
         make_symmetric(c), c.params.max_depth = 4, c.params.reg_alpha = 1;
         c.params.monotone_constraints = {1, -1}, c.params.min_samples_leaf = 90;
         c.params.interaction_constraints = {{0, 1, 2}, {2, 5}};
       }},
      {"symmetric_sparse_vector_leaves",
       [](Case& c) {
         make_symmetric(c), c.params.max_depth = 3, c.outputs = 2;
         c.columns = 120, c.first_scarce = 3, c.rows = 600, c.distort = make_wild;
       }},
      {"shorts_missing_in_blocks",
       [](Case& c) {
         c.params.max_bin = 700, c.columns = 40, c.reshape = missing_in_blocks,
         c.params.max_depth = 3;
       }},
      {"shorts_without_a_column_copy",
       [](Case& c) {
         c.params.max_bin = 300, c.columns = 100, c.rows = 900, c.params.max_depth = 3;
       }},
  };
  return all;
}

struct Grown {
  std::vector<Tree> trees;
  std::vector<float> margins;
};

struct Problem : Case {
  RandomTable data;

  explicit Problem(Case definition)
      : Case((definition.adjust(definition), definition)), data(rows, columns, 7, first_scarce) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int32_t column = 0; column < columns; ++column) {
        data.at(row, column) = reshape(row, column, data.at(row, column));
      }
    }
  }

  std::vector<GradientPair> gradients(int64_t first, int64_t end, int32_t round) const {
    std::vector<GradientPair> pairs;
    for (int32_t output = 0; output < outputs; ++output) {
      for (int64_t row = first; row < end; ++row) {
        const RandomKey key = RandomKey().child(round).child(output).child(row);
        auto signal = static_cast<float>(key.uniform());
        for (int32_t column = columns - 1; column >= 0; column -= 1 + column / 8) {
          const float value = data.at(row, column);
          signal += std::isnan(value) ? 0.3F : std::sin(value + static_cast<float>(output + round));
        }
        pairs.push_back({signal, static_cast<float>(0.1 + key.child(0).uniform())});
        distort(row, pairs.back());
      }
    }
    return pairs;
  }

  // Two trees on one rank's rows.
  Grown grow(const Context& context, int64_t first, int64_t end,
             int64_t page_rows = kMostPageRows) const {
    const Table table = cut_at(data.dense(), {first, end});
    const auto binning = choose_bins(context, rows_of(table), nullptr, params.max_bin);
    Grower grower(context, bin_rows(context.backend, rows_of(table), binning, page_rows), params,
                  outputs, {});
    const auto margins = Buffer<float>::zeros(context.memory(), outputs * (end - first));
    Grown grown;
    for (int32_t round = 0; round < 2; ++round) {
      const auto pairs =
          Buffer<GradientPair>::from_host(context.memory(), gradients(first, end, round));
      grown.trees.push_back(grower.grow({pairs.data(), round, 0, 0.5F, margins.data()}));
    }
    grown.margins = margins.to_host();
    return grown;
  }

  const Grown& plain() const {
    static std::map<std::string, Grown> known;
    PlainBackend backend;
    if (!known.contains(name)) known[name] = grow({backend, single_process()}, 0, rows);
    return known[name];
  }
};

Problem problem_named(const std::string& name) {
  return Problem(*std::ranges::find(cases(), name, &Case::name));
}

int32_t plain_leaf(const Tree& tree, const RandomTable& data, int64_t row) {
  int32_t at = 0;
  while (!tree.nodes[at].is_leaf()) {
    const TreeNode& node = tree.nodes[at];
    const float value = data.at(row, node.column);
    bool left = node.missing_left;
    if (!std::isnan(value)) {
      left = node.categorical
                 ? std::ranges::count(tree.categories_of(node), static_cast<int32_t>(value)) == 0
                 : value < node.threshold;
    }
    at = left ? node.left : node.right;
  }
  return at;
}

class GrowerTest : public OnEveryBackend {};
HB_ON_EVERY_BACKEND(GrowerTest);

TEST_P(GrowerTest, TreesEqualThePlainOnes) {
  for (const Case& definition : cases()) {
    SCOPED_TRACE(definition.name);
    Problem problem(definition);
    const Grown& expected = problem.plain();
    EXPECT_EQ(expected.trees[0].nodes.size() == 1, definition.name == "no_split");
    const Grown whole = problem.grow(context(), 0, problem.rows);
    EXPECT_TRUE(whole.trees == expected.trees);
    EXPECT_TRUE(whole.margins == expected.margins);

    problem.params.max_cached_hist_node = 5;
    const Grown paged = problem.grow(context(), 0, problem.rows, problem.rows / 3 + 1);
    EXPECT_TRUE(paged.trees == expected.trees);
    EXPECT_TRUE(paged.margins == expected.margins);

    const std::vector<int64_t> bounds{0, problem.rows / 5, problem.rows / 5, problem.rows};
    for (const Grown& rank : run_ranks(3, [&](Communicator& group) {
           return problem.grow({*make_backend(), group}, bounds[group.rank()],
                               bounds[group.rank() + 1]);
         })) {
      EXPECT_TRUE(rank.trees == expected.trees);
    }
  }
}

TEST_P(GrowerTest, PredictionsEqualTheMarginsOfTraining) {
  for (const char* name :
       {"defaults", "sparse", "shorts", "unlimited_depth", "vector_leaves", "no_split"}) {
    SCOPED_TRACE(name);
    const Problem problem = problem_named(name);
    const Grown& expected = problem.plain();
    const std::vector<WeightedTree> trees{{expected.trees.data(), 0}, {&expected.trees[1], 0}};
    const PackedForest forest(backend().memory(), trees);
    const Table dense = cut_at(problem.data.dense(), {0, 1, 70, problem.rows});
    const Table sparse = cut_at(problem.data.sparse(), {0, 131, problem.rows});
    const BinnedMatrix binned =
        bin_rows(backend(), rows_of(dense),
                 choose_bins(context(), rows_of(dense), nullptr, problem.params.max_bin), 333);
    std::vector<float> plain_leaves(problem.rows);
    for (int64_t row = 0; row < problem.rows; ++row) {
      plain_leaves[row] = static_cast<float>(plain_leaf(expected.trees[1], problem.data, row));
    }
    for (const Rows rows : {Rows(&dense), Rows(&sparse), Rows(&binned)}) {
      const auto margins = Buffer<float>::zeros(backend().memory(), problem.outputs * problem.rows);
      add_trees(backend(), forest, {0, 2}, rows, margins.data());
      EXPECT_TRUE(margins.to_host() == expected.margins);
      find_leaves(backend(), forest, {1, 2}, rows, margins.data());
      EXPECT_TRUE(margins.to_host(0, problem.rows) == plain_leaves);
    }
  }
}

TEST_P(GrowerTest, AGradientThatIsNotFiniteNamesItsRow) {
  Problem problem = problem_named("defaults");
  problem.distort = [](int64_t row, GradientPair& pair) { pair.hessian = row >= 2345 ? NAN : 1; };
  for (const std::string& message : run_ranks(2, [&](Communicator& group) -> std::string {
         try {
           problem.grow({*make_backend(), group}, 1500 * group.rank(), 1500 * (group.rank() + 1));
         } catch (const InputError& error) {
           return error.what();
         }
         return "";
       })) {
    EXPECT_TRUE(message.starts_with("the hessian of row 2345 is not finite")) << message;
  }
}

// The other tests show that all back ends agree. These show that what they agree on is right.
TEST(PlainGrowerTest, LeavesHoldTheNewtonStepOfTheirRows) {
  for (const char* name : {"defaults", "wide", "lossguide", "min_samples_leaf"}) {
    SCOPED_TRACE(name);
    Problem problem = problem_named(name);
    problem.name += "_unsampled";
    problem.params.subsample = 1;
    const Tree& tree = problem.plain().trees[0];
    const std::vector<GradientPair> pairs = problem.gradients(0, problem.rows, 0);
    std::map<int32_t, std::array<double, 3>> leaves;
    for (int64_t row = 0; row < problem.rows; ++row) {
      auto& [gradient, hessian, count] = leaves[plain_leaf(tree, problem.data, row)];
      gradient += pairs[row].gradient;
      hessian += pairs[row].hessian;
      count += 1;
    }
    EXPECT_EQ(leaves.size(), (tree.nodes.size() + 1) / 2);
    if (problem.params.max_leaves > 0) {
      EXPECT_EQ(leaves.size(), problem.params.max_leaves);
    }
    for (const auto& [leaf, sums] : leaves) {
      EXPECT_NEAR(tree.leaf_values[leaf], -0.5 * sums[0] / (sums[1] + 1), 2e-5);
      EXPECT_GE(sums[2], problem.params.min_samples_leaf);
    }
  }
}

TEST(PlainGrowerTest, ConstraintsHold) {
  Problem problem = problem_named("constraints");
  const Tree& tree = problem.plain().trees[0];
  const std::function<void(int32_t, std::set<int32_t>)> check_paths = [&](int32_t at,
                                                                          std::set<int32_t> used) {
    const TreeNode& node = tree.nodes[at];
    if (!node.is_leaf()) {
      used.insert(node.column);
      check_paths(node.left, used);
      return check_paths(node.right, used);
    }
    EXPECT_TRUE(used.size() == 1 || std::ranges::includes(std::set{0, 1, 2}, used) ||
                used == std::set({2, 5}));
  };
  check_paths(0, {});
  for (int64_t row = 0; row < 300; ++row) {
    for (int32_t column = 0; column < 3; ++column) {
      if (std::isnan(problem.data.at(row, column))) continue;
      const float before = tree.leaf_values[plain_leaf(tree, problem.data, row)];
      problem.data.at(row, column) += 1;
      const float change = tree.leaf_values[plain_leaf(tree, problem.data, row)] - before;
      EXPECT_GE(change * static_cast<float>(problem.params.monotone_constraints[column]), 0);
    }
  }
}

TEST(PlainGrowerTest, SamplingKeepsTheExpectedWeight) {
  const float all = problem_named("defaults").plain().trees[0].nodes[0].cover;
  EXPECT_NEAR(problem_named("sampling").plain().trees[0].nodes[0].cover / all, 0.6, 0.04);
  EXPECT_NEAR(problem_named("gradient_based").plain().trees[0].nodes[0].cover / all, 1, 0.15);
}

}  // namespace
}  // namespace hornbeam
