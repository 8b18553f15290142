#include <array>
#include <mutex>
#include <utility>

#include "backend/cpu/kernels.h"
#include "backend/cpu/radix_sort.h"
#include "compute/value_sample.h"
#include "math/routing.h"

namespace hornbeam::cpu {
namespace {

constexpr int64_t kRowsPerTask = 2048;
constexpr int64_t kColumnsPerTask = 64;

struct DrawnRow {
  int64_t row;
  uint32_t draw;
  uint32_t weight;
};

class CpuSample final : public ValueSample {
 public:
  CpuSample(const Machine& machine, SamplePlan plan)
      : machine_(machine),
        plan_(std::move(plan)),
        wanted_columns_(plan_.wanted_columns()),
        any_column_(plan_.any_column()),
        columns_(plan_.columns.size()) {}

  void add(const Batch& batch, int64_t first_global_row, const float* weights) override {
    const int64_t blocks =
        batch.sparse ? 1 : ceil_div(std::ssize(wanted_columns_), kColumnsPerTask);
    std::vector<std::vector<DrawnRow>> drawn(machine_.threads.count());
    std::vector<std::vector<SampledValue>> found(machine_.threads.count());
    machine_.threads.run(
        ceil_div(batch.rows, kRowsPerTask) * blocks, [&](int64_t task, int worker) {
          std::vector<DrawnRow> rows = std::move(drawn[worker]);
          std::vector<SampledValue> values = std::move(found[worker]);
          rows.clear();
          const int64_t begin = task / blocks * kRowsPerTask;
          for (int64_t row = begin; row < lesser(begin + kRowsPerTask, batch.rows); ++row) {
            const uint32_t draw = plan_.rows.draw(first_global_row + row);
            if (!any_column_.may_want(draw)) continue;
            const uint32_t weight = plan_.rows.weight(weights, row);
            if (weight > 0) rows.push_back({row, draw, weight});
          }
          if (batch.sparse) {
            add_sparse(*batch.sparse, rows, values);
          } else {
            add_dense(batch, task % blocks * kColumnsPerTask, rows, values);
          }
          drawn[worker] = std::move(rows);
          found[worker] = std::move(values);
        });
  }

  std::vector<SampledValue> take() override {
    std::vector<SampledValue> values;
    for (int32_t index = 0; index < std::ssize(columns_); ++index) {
      const ColumnValues column = std::exchange(columns_[index], {});
      for (size_t i = 0; i < column.keys.size(); ++i) {
        values.push_back({index, column.keys[i], plan_.rows.weighted ? column.weights[i] : 1});
      }
    }
    return values;
  }

  void add(std::span<const SampledValue> values) override {
    for (const SampledValue& value : values) {
      columns_[value.column].keys.push_back(value.key);
      if (plan_.rows.weighted) columns_[value.column].weights.push_back(value.weight);
    }
  }

  std::vector<ColumnSummary> summarise(int32_t bins) override {
    std::vector<ColumnSummary> summaries(columns_.size());
    const int64_t grain = 1 + std::ssize(columns_) / 1024;
    machine_.threads.run_ranges(std::ssize(columns_), grain, [&](int64_t begin, int64_t end, int) {
      for (int64_t index = begin; index < end; ++index) {
        summaries[index] = summarise_column(std::exchange(columns_[index], {}), bins);
      }
    });
    return summaries;
  }

 private:
  struct ColumnValues {
    std::vector<uint32_t> keys;
    std::vector<uint32_t> weights;  // empty if the plan is not weighted
  };

  void consider(int32_t column, float raw, const DrawnRow& row,
                std::vector<SampledValue>& values) const {
    const float value = as_feature(raw);
    if (!is_missing(value) &&
        plan_.columns[column].wants(value, row.draw, plan_.known_values.data())) {
      values.push_back({column, order_key(value), row.weight});
    }
  }

  void add_dense(const Batch& batch, int64_t first_wanted, std::span<const DrawnRow> rows,
                 std::vector<SampledValue>& values) {
    const int64_t end = lesser(first_wanted + kColumnsPerTask, std::ssize(wanted_columns_));
    for (int64_t position = first_wanted; position < end; ++position) {
      const int32_t index = wanted_columns_[position];
      const ColumnView column = batch.columns[index];
      const ColumnSampling sampling = plan_.columns[index];
      values.clear();
      for (const DrawnRow& row : rows) {
        if (sampling.may_want(row.draw)) consider(index, column.at(row.row), row, values);
      }
      if (values.empty()) continue;
      const std::lock_guard lock(locks_[index % locks_.size()]);
      add(values);
    }
  }

  void add_sparse(const SparseView& sparse, std::span<const DrawnRow> rows,
                  std::vector<SampledValue>& values) {
    values.clear();
    for (const DrawnRow& row : rows) {
      for (int64_t at = sparse.row_starts[row.row]; at < sparse.row_starts[row.row + 1]; ++at) {
        consider(sparse.columns[at], sparse.entries.at(at), row, values);
      }
    }
    const std::lock_guard lock(locks_[0]);
    add(values);
  }

  static ColumnSummary summarise_column(ColumnValues column, int32_t bins) {
    const int64_t count = std::ssize(column.keys);
    uint32_t* weights = column.weights.empty() ? nullptr : column.weights.data();
    radix_sort(Threads(1), column.keys.data(), weights, count);
    std::vector<float> edges(lesser<int64_t>(bins, count));
    const SampleSummary summary = choose_edges(
        SortedSample<uint32_t>{column.keys.data(), weights, count}, bins, edges.data());
    return {summary, {edges.begin(), edges.begin() + summary.bins}};
  }

  Machine machine_;
  SamplePlan plan_;
  std::vector<int32_t> wanted_columns_;
  ColumnSampling any_column_;
  std::vector<ColumnValues> columns_;
  std::array<std::mutex, 64> locks_;
};

}  // namespace

std::unique_ptr<ValueSample> make_sample(const Machine& machine, const SamplePlan& plan) {
  return std::make_unique<CpuSample>(machine, plan);
}

}  // namespace hornbeam::cpu
