// The kernels that read, sample and bin values, against the plain definitions.
#include <algorithm>
#include <random>

#include "backends.h"
#include "compute/staging.h"
#include "compute/value_sample.h"
#include "ingest/binner.h"
#include "ingest/copy.h"
#include "math/routing.h"
#include "random_table.h"

namespace hornbeam {
namespace {

// Weights are always given, so that choose_edges walks through every value.
ColumnSummary walked_summary(std::vector<std::pair<uint32_t, uint32_t>> values, int32_t bins) {
  std::ranges::sort(values);
  std::vector<uint32_t> keys;
  std::vector<uint32_t> weights;
  for (const auto& [key, weight] : values) {
    keys.push_back(key);
    weights.push_back(weight);
  }
  std::vector<float> edges(bins);
  const SampleSummary summary = choose_edges(
      SortedSample<uint32_t>{keys.data(), weights.data(), std::ssize(keys)}, bins, edges.data());
  edges.resize(summary.bins);
  return {summary, edges};
}

auto parts_of(const ColumnSummary& summary) {
  return std::tuple(summary.count, summary.bin_per_value, summary.largest, summary.edges);
}

TEST(ChooseEdges, JumpingFindsTheEdgesThatWalkingDoes) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 150; ++trial) {
    const auto bins = static_cast<int32_t>(2 + random() % 40);
    const auto longest_run = 1 + random() % 12;
    std::vector<uint32_t> keys;
    std::vector<std::pair<uint32_t, uint32_t>> values;
    for (uint64_t value = 1 + random() % 600, key = 0x80000000; value > 0; --value) {
      keys.insert(keys.end(), 1 + random() % longest_run, key += 1 << 20);
    }
    values.reserve(keys.size());
    for (const uint32_t key : keys) values.emplace_back(key, 1);
    std::vector<float> edges(bins);
    const SampleSummary summary = choose_edges(
        SortedSample<uint32_t>{keys.data(), nullptr, std::ssize(keys)}, bins, edges.data());
    edges.resize(summary.bins);
    ASSERT_EQ(parts_of({summary, edges}), parts_of(walked_summary(values, bins))) << trial;
  }
}

class IngestKernelsTest : public OnEveryBackend {
 protected:
  // Bins and copies an array of T with these strides, in elements.
  template <class T>
  void check_layout(ValueType type, int32_t columns, int64_t row_step, int64_t column_step) const {
    constexpr int64_t kRows = 301;
    constexpr float kMissing = 3;
    std::mt19937 random(columns);
    std::vector<T> storage(kRows * std::abs(row_step) + columns * column_step);
    T* first = storage.data() + (row_step < 0 ? (kRows - 1) * -row_step : 0);
    for (int64_t row = 0; row < kRows; ++row) {
      for (int32_t column = 0; column < columns; ++column) {
        const bool present = column % 3 != 1 || random() % 20 == 0;
        first[row * row_step + column * column_step] =
            present ? static_cast<T>(random() % (2 + 97 * column)) : static_cast<T>(kMissing);
      }
    }
    const auto size = static_cast<int64_t>(sizeof(T));
    const Batch batch = dense_batch(host_memory(), {first, row_step * size, type}, kRows, columns,
                                    column_step * size, kMissing);
    Table table{{columns}, {batch}};
    for (int32_t column = 0; column < columns; ++column) {
      table.schema.types.emplace_back(column % 7 == 4 ? "c" : "float");
    }
    const auto binning = choose_bins(context(), rows_of(table), nullptr, 1000);
    const BinnedMatrix matrix = bin_rows(backend(), rows_of(table), binning).on(host_memory());
    const std::vector<float> planes = copy_to_planes(backend(), table).to_host();
    for (int64_t row = 0; row < kRows; ++row) {
      for (int32_t index = 0; index < columns; ++index) {
        const float value = batch.columns[index].at(row);
        const BinnedColumn& column = binning->columns[index];
        ASSERT_EQ(bits_as<uint32_t>(planes[index * kRows + row]), bits_as<uint32_t>(value));
        const int32_t code = matrix.pages[0].view().code(row, column);
        ASSERT_EQ(code, code_of(value, column, binning->edges.data()));
        // Every value has a bin of its own, which shows that the sample read it too.
        if (!is_missing(value)) {
          ASSERT_EQ(binning->edges[column.first_cell + code], value);
        }
      }
    }
  }
};
HB_ON_EVERY_BACKEND(IngestKernelsTest);

TEST_P(IngestKernelsTest, EveryTypeAndLayoutIsReadAlike) {
  for (const int32_t columns : {1, 4, 7, 13, 17, 130}) {
    SCOPED_TRACE(columns);
    check_layout<float>(ValueType::kFloat32, columns, columns, 1);
    check_layout<float>(ValueType::kFloat32, columns, -columns - 5, 1);
    check_layout<float>(ValueType::kFloat32, columns, 1, 301);
    check_layout<double>(ValueType::kFloat64, columns, columns, 1);
    check_layout<double>(ValueType::kFloat64, columns, int64_t{2} * columns, 2);
    check_layout<uint8_t>(ValueType::kUInt8, columns, columns, 1);
    check_layout<int64_t>(ValueType::kInt64, columns, columns, 1);
  }
}

// Its columns draw at several rates, and look for each kind of extra.
SamplePlan mixed_plan(int32_t columns, bool weighted) {
  using Extra = ColumnSampling::Extra;
  SamplePlan plan{{RandomKey(0, Draw::kCutRows), weighted}, {}, {1, 2, 3, 4, -0.5F, 0, 2, 6}, 100};
  const ColumnSampling kinds[] = {{kAllDraws / 9},
                                  {kAllDraws / 50, Extra::kUnlisted, 4, 0},
                                  {kAllDraws / 50, Extra::kUnlisted, 4, 4},
                                  {kAllDraws / 20, Extra::kOutOfSpan, 2, 1},
                                  {}};
  for (int32_t column = 0; column < columns; ++column) {
    // Most are cheap, which leaves time for more columns than one wave takes.
    plan.columns.push_back(column < 25 ? kinds[column % 5] : ColumnSampling{kAllDraws / 100});
  }
  plan.columns.back() = {kAllDraws};
  return plan;
}

TEST_P(IngestKernelsTest, SamplesHoldWhatThePlanWants) {
  constexpr int32_t kBins = 30;
  static const RandomTable data = [] {
    RandomTable made(33'000, 75, 7);
    made.at(5, 1) = made.at(6, 2) = made.at(7, 3) = INFINITY;
    made.at(8, 1) = 2.5F;
    return made;
  }();
  std::vector<float> weights(data.rows);
  for (int64_t row = 0; row < data.rows; ++row) weights[row] = static_cast<float>(row % 4);
  const Buffer<float> device_weights = upload(weights);
  const Batch dense = batch_on(backend().memory(), data.dense().batches[0]);
  const Batch sparse = batch_on(backend().memory(), data.sparse().batches[0]);

  for (const bool weighted : {false, true}) {
    const SamplePlan plan = mixed_plan(data.schema.columns, weighted);
    std::vector<std::vector<ColumnSummary>> found;
    for (const Batch& batch : {dense, sparse}) {
      found.push_back(
          backend().make_sample(plan)->summarise_only(batch, device_weights.data(), kBins));
      const auto sample = backend().make_sample(plan);
      sample->add(batch.slice(0, 1000), 0, device_weights.data());
      sample->add(sample->take());
      sample->add(batch.slice(1000, data.rows - 1000), 1000, device_weights.data() + 1000);
      found.push_back(sample->summarise(kBins));
    }
    for (int32_t column = 0; column < data.schema.columns; ++column) {
      std::vector<std::pair<uint32_t, uint32_t>> values;
      for (int64_t row = 0; row < data.rows; ++row) {
        const float value = as_feature(data.at(row, column));
        const uint32_t weight = plan.rows.weight(weights.data(), row);
        if (!is_missing(value) && weight > 0 &&
            plan.columns[column].wants(value, plan.rows.draw(row), plan.known_values.data())) {
          values.emplace_back(order_key(value), weight);
        }
      }
      const ColumnSummary expected = walked_summary(values, kBins);
      for (size_t way = 0; way < found.size(); ++way) {
        ASSERT_EQ(parts_of(found[way][column]), parts_of(expected))
            << "column " << column << ", way " << way << ", weighted " << weighted;
      }
    }
  }
}

TEST(SparseRows, EveryFaultIsFoundOnAnyThreads) {
  constexpr int32_t kColumns = 6;
  const Table table = RandomTable(5000, kColumns, 8, 2).sparse();
  const SparseView& sound = table.batches[0].sparse.value();
  const std::vector starts(sound.row_starts, sound.row_starts + 5001);
  std::mt19937 random(2);
  for (int trial = 0; trial < 300; ++trial) {
    std::vector columns(sound.columns, sound.columns + starts.back());
    const auto row = static_cast<int64_t>(trial % 2 == 0 ? 2046 + random() % 4 : random() % 5000);
    const auto own = std::span(columns).subspan(starts[row], starts[row + 1] - starts[row]);
    own[random() % own.size()] = static_cast<int32_t>(random() % (kColumns + 2)) - 1;
    const Batch batch{.rows = 5000, .sparse = SparseView{starts.data(), columns.data()}};
    const auto check = [&] { check_sparse_rows(batch, kColumns, starts.back(), 1 + trial % 3); };
    if (own.front() < 0 || own.back() >= kColumns ||
        std::ranges::adjacent_find(own, std::greater_equal()) != own.end()) {
      EXPECT_THROW(check(), InputError) << trial;
    } else {
      EXPECT_NO_THROW(check()) << trial;
    }
  }
}

}  // namespace
}  // namespace hornbeam
