#include <algorithm>
#include <set>

#include "backends.h"
#include "ingest/binner.h"
#include "ingest/copy.h"
#include "ingest/present_values.h"
#include "random_table.h"
#include "ranks.h"

namespace hornbeam {
namespace {

using Edges = std::vector<std::vector<float>>;

Edges edges_of(const Binning& binning) {
  Edges edges;
  for (int32_t column = 0; column < binning.schema.columns; ++column) {
    edges.emplace_back(binning.edges_of(column).begin(), binning.edges_of(column).end());
  }
  return edges;
}

// Counts edges one by one, as a check on the searches.
int32_t plain_code(float value, const Binning& binning, int32_t column) {
  const std::span<const float> edges = binning.edges_of(column);
  if (std::isnan(value) || edges.empty()) return 0;
  const auto passed = std::ranges::count_if(edges, [&](float edge) { return edge <= value; });
  return std::max(1, static_cast<int32_t>(passed));
}

class BinningTest : public OnEveryBackend {
 protected:
  // More rows than a sample holds.
  static constexpr int64_t kManyRows = 90'000;

  std::shared_ptr<const Binning> choose(const Table& table, int32_t max_bin = 256,
                                        const std::vector<float>& weights = {}) const {
    return choose_bins(context(), rows_of(table), upload(weights).data(), max_bin);
  }

  std::vector<float> edges_for(const std::vector<float>& values, int32_t max_bin,
                               const std::vector<float>& weights = {}) const {
    RandomTable table(std::ssize(values), 1, 0);
    table.values = values;
    return edges_of(*choose(table.dense(), max_bin, weights))[0];
  }
};
HB_ON_EVERY_BACKEND(BinningTest);

TEST_P(BinningTest, CodesEqualThePlainOnes) {
  RandomTable data(1500, 90, 1, 45);
  data.at(3, 0) = INFINITY;
  data.at(4, 0) = -INFINITY;
  for (const int32_t max_bin : {2, 5, 16, 33, 100, 256, 1000}) {
    for (const Table& whole : {data.dense(), data.sparse()}) {
      const Table table = cut_at(whole, {0, 1, 1, 700, 1500});
      const auto binning = choose(table, max_bin);
      ASSERT_FALSE(binning->sparse_columns.empty());
      const BinnedMatrix matrix =
          bin_rows(backend(), rows_of(table), binning, 600).on(host_memory());
      ASSERT_EQ(matrix.pages.size(), 3);
      for (int64_t row = 0; row < data.rows; ++row) {
        const PageView page = matrix.pages[row / 600].view();
        for (int32_t column = row % 3; column < data.schema.columns; column += 3) {
          ASSERT_EQ(page.code(row % 600, binning->columns[column]),
                    plain_code(data.at(row, column), *binning, column))
              << "max_bin " << max_bin << ", row " << row << ", column " << column;
        }
      }
    }
  }
}

TEST_P(BinningTest, EdgesDoNotDependOnLayoutBatchesRanksOrDevice) {
  const RandomTable data(kManyRows, 13, 2, 10);
  std::vector<float> weights(kManyRows);
  for (int64_t row = 0; row < kManyRows; ++row) weights[row] = static_cast<float>(row % 5) / 3;
  const auto plain = std::make_unique<cpu::CpuBackend>(1, cpu::Simd::kBaseline);
  const Edges expected = edges_of(
      *choose_bins({*plain, single_process()}, rows_of(data.dense()), weights.data(), 256));

  EXPECT_EQ(edges_of(*choose(data.sparse(), 256, weights)), expected);
  EXPECT_EQ(edges_of(*choose(cut_at(data.dense(), {0, 7, 50'000, kManyRows}), 256, weights)),
            expected);
  const std::vector<int64_t> bounds{0, 20'001, 20'001, kManyRows};
  const Buffer<float> all_weights = upload(weights);
  for (const Edges& edges : run_ranks(3, [&](Communicator& group) {
         const int64_t first = bounds[group.rank()];
         const Table part = cut_at(data.dense(), {first, bounds[group.rank() + 1]});
         return edges_of(*choose_bins({*make_backend(), group}, rows_of(part),
                                      all_weights.data() + first, 256));
       })) {
    EXPECT_EQ(edges, expected);
  }
}

TEST_P(BinningTest, RareValuesOutsideTheSampleGetTheirBins) {
  RandomTable data(kManyRows, 7, 3);
  std::set<float> few_valued{0, 1, 2, 3, 4, 5, 6};
  std::set<float> scarce;
  for (int64_t row = 0; row < kManyRows; ++row) data.at(row, 2) = NAN;
  for (int64_t i = 0; i < 40; ++i) {
    few_valued.insert(data.at(i * 2001, 1) = 0.125F * static_cast<float>(i));
    scarce.insert(data.at(i * 1999, 2) = static_cast<float>(i));
    data.at(i * 17, 5) = static_cast<float>(20 + i);
  }
  const Edges edges = edges_of(*choose(data.dense()));
  EXPECT_EQ(edges[1], std::vector(few_valued.begin(), few_valued.end()));
  EXPECT_EQ(edges[2], std::vector(scarce.begin(), scarce.end()));
  EXPECT_EQ(edges[5].size(), 60);
}

TEST_P(BinningTest, BinsHoldEqualWeight) {
  EXPECT_EQ(edges_for({7, 6, 5, 4, 3, 2, 1, 0}, 4), (std::vector<float>{0, 2, 4, 6}));
  EXPECT_EQ(edges_for({0, 1, 2, 3, 4, 5}, 2, {2, 2, 1, 1, 1, 1}), (std::vector<float>{0, 2}));
  EXPECT_EQ(edges_for({0, 1, 2, 3}, 8, {0, 1, 0, 1}), (std::vector<float>{1, 3}));
}

TEST_P(BinningTest, AFrequentValueTakesOneBinAndLeavesTheRest) {
  std::vector<float> values(10'000, 0);
  for (int i = 0; i < 1000; ++i) values[i] = static_cast<float>(i - 500);
  const std::vector<float> edges = edges_for(values, 21);
  ASSERT_EQ(edges.size(), 21);
  EXPECT_EQ(edges[10], 0);
  EXPECT_EQ(edges[11], 1);
}

TEST_P(BinningTest, BadCategoryCodesNameTheirColumn) {
  for (const float code : {-1.0F, 0x1p24F}) {
    RandomTable data(kManyRows, 6, 4);
    data.at(77'777, 5) = code;
    try {
      choose(data.dense());
      FAIL() << code;
    } catch (const InputError& error) {
      EXPECT_TRUE(std::string(error.what()).starts_with("column 5 is categorical"));
    }
  }
}

TEST_P(BinningTest, CopiesKeepEveryPresentValue) {
  const RandomTable data(300, 12, 5, 10);
  const std::vector<int64_t> rows{299, 0, 100, 100};
  const HostRows expected = present_values(data.dense(), rows);
  for (const Table& whole : {data.dense(), data.sparse()}) {
    const Table copy = copy_table(backend(), rows_of(cut_at(whole, {0, 100, 300})));
    const HostRows found = present_values(move_copied_table(copy, host_memory()), rows);
    EXPECT_EQ(found.row_starts, expected.row_starts);
    EXPECT_EQ(found.columns, expected.columns);
    EXPECT_EQ(found.values, expected.values);
  }
}

TEST_P(BinningTest, ASourceThatChangesIsRefused) {
  const RandomTable data(100, 3, 6);
  const Table table = data.dense();
  for (const int64_t promised : {99, 101}) {
    RowSource source = rows_of(table);
    source.rows = promised;
    EXPECT_THROW(bin_rows(backend(), source, choose(table)), InputError);
  }
}

}  // namespace
}  // namespace hornbeam
