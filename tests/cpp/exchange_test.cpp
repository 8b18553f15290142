#include "comm/exchange.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <random>

#include "base/error.h"
#include "ranks.h"
#include "train/growing/histogram_reducer.h"

namespace hornbeam {
namespace {

std::vector<int64_t> counting(int64_t first, int64_t count) {
  std::vector<int64_t> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

TEST(ExchangeTest, CallsLongerThanAStepArriveWhole) {
  constexpr int64_t kLong = 400'001;
  run_ranks(3, [](Communicator& group) {
    std::vector<int64_t> sums = counting(group.rank(), kLong);
    std::vector<int64_t> largest = sums;
    group.sum(sums);
    group.max(largest);
    EXPECT_TRUE(std::ranges::equal(sums, counting(1, kLong), {}, {}, [](auto n) { return 3 * n; }));
    EXPECT_TRUE(largest == counting(2, kLong));

    const std::vector<std::vector<int64_t>> parts{counting(0, 5), {}, counting(5, kLong)};
    EXPECT_TRUE(group.gather<int64_t>(parts[group.rank()]) == counting(0, 5 + kLong));

    // Only one message is long, so rank 1 neither sends nor receives it.
    std::vector<Exchange::Message> to_each(3);
    to_each[0] = std::as_bytes(std::span(parts[group.rank()]));
    const std::vector<std::vector<int64_t>> expected{counting(0, 5 + kLong), {}, {}};
    EXPECT_TRUE(values_in<int64_t>(deal_bytes(*group.exchange(), to_each)) ==
                expected[group.rank()]);
    return 0;
  });
}

TEST(ExchangeTest, DifferentCallsAreRefused) {
  run_ranks(2, [](Communicator& group) {
    EXPECT_THROW(group.rank() == 0 ? group.sum_of(1) : group.max_of(1), Error);
    std::vector<int64_t> values(1 + group.rank());
    EXPECT_THROW(group.sum(values), Error);
    return 0;
  });
}

// As a C program's communicator, it has no Exchange.
class SumsOnly final : public Communicator {
 public:
  explicit SumsOnly(Communicator& group) : group_(group) {}

  int rank() const override { return group_.rank(); }
  int size() const override { return group_.size(); }
  void sum(std::span<int64_t> values) override { group_.sum(values); }
  void max(std::span<int64_t> values) override { group_.max(values); }
  std::vector<std::byte> gather_bytes(std::span<const std::byte> mine) override {
    return group_.gather_bytes(mine);
  }

 private:
  Communicator& group_;
};

// Mostly zeros, with values at the limits of each width here and there.
std::vector<GradientSum> cells_of(int rank, int64_t count) {
  constexpr int64_t kHalf = int64_t{1} << 31;
  constexpr std::array<int64_t, 8> kValues{1,     -1,         kHalf - 1,   -kHalf,
                                           kHalf, -kHalf - 1, kHalf << 29, 0};
  std::mt19937 random(rank);
  std::vector<GradientSum> cells(count);
  for (int64_t at = 0; at < count; at += random() % 300) {
    cells[at] = {kValues[random() % kValues.size()], kValues[random() % 3]};
  }
  return cells;
}

void check_reducer(int ranks, int64_t histograms, bool exchanges, bool to_all = false) {
  Schema schema;
  std::vector<ColumnBins> bins;
  for (const int count : {256, 2, 3, 700, 40, 255, 1}) {
    bins.emplace_back().edges.resize(count);
    ++schema.columns;
  }
  const Binning binning(schema, 1000, bins);
  const std::vector<int32_t> columns{0, 1, 2, 3, 5, 6};
  const int64_t count = histograms * binning.cells();
  std::vector<GradientSum> expected(count);
  for (int rank = 0; rank < ranks; ++rank) {
    std::ranges::transform(expected, cells_of(rank, count), expected.begin(), std::plus());
  }

  std::vector<int32_t> owned;
  for (const std::vector<int32_t>& own : run_ranks(ranks, [&](Communicator& group) {
         SumsOnly plain(group);
         HistogramReducer reducer(exchanges ? group : plain);
         const std::span<const int32_t> mine = reducer.use_columns(binning, columns);
         std::vector<GradientSum> cells = cells_of(group.rank(), count);
         std::vector<GradientSum*> slots;
         for (int64_t at = 0; at < count; at += binning.cells()) slots.push_back(&cells[at]);
         std::array totals{GradientSum{group.rank(), 1}, GradientSum{int64_t{1} << 40, -1}};
         reducer.expect(slots, to_all, totals);
         if (reducer.is_open()) {
           GradientSum* slot = slots[group.rank()];
           const std::vector<GradientSum> apart(slot, slot + binning.cells());
           std::fill_n(slot, binning.cells(), GradientSum{7, 7});
           reducer.take(slot, apart.data());
         }
         reducer.add_up(Threads(2));
         EXPECT_TRUE((totals[0] - GradientSum{ranks * (ranks - 1) / 2, ranks}).is_zero());
         EXPECT_TRUE((totals[1] - GradientSum{int64_t{ranks} << 40, -ranks}).is_zero());
         int64_t wrong = 0;
         for (int64_t at = 0; at < count; at += binning.cells()) {
           for (const int32_t index : to_all ? columns : mine) {
             const BinnedColumn& column = binning.columns[index];
             for (int32_t code = 1; code <= column.bins; ++code) {
               const int64_t cell = at + column.first_cell + code;
               wrong += (cells[cell] - expected[cell]).is_zero() ? 0 : 1;
             }
           }
         }
         EXPECT_EQ(wrong, 0);
         return std::vector(mine.begin(), mine.end());
       })) {
    owned.insert(owned.end(), own.begin(), own.end());
  }
  EXPECT_EQ(owned, columns);
}

TEST(HistogramReducerTest, EachColumnHasOneOwnerWhichGetsItsSums) {
  check_reducer(2, 9, true);
  check_reducer(7, 9, true);    // some ranks own nothing
  check_reducer(3, 401, true);  // several steps
  check_reducer(3, 9, false);
}

TEST(HistogramReducerTest, AllRanksCanGetAllSums) {
  check_reducer(7, 9, true, true);
  check_reducer(3, 401, true, true);
  check_reducer(3, 9, false, true);
}

}  // namespace
}  // namespace hornbeam
