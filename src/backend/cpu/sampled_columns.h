#pragma once

#include <array>
#include <mutex>
#include <span>
#include <vector>

#include "backend/cpu/simd.h"
#include "base/threads.h"
#include "compute/value_sample.h"

namespace hornbeam::cpu {

// A sampled value that occurred `count` times.
struct RepeatedValue {
  SampledValue value;
  uint32_t count;
};

// One column's sample, in no order.
struct ColumnSample {
  std::vector<uint32_t> keys;
  std::vector<uint32_t> weights;  // empty if the plan is not weighted
  std::vector<RepeatedValue> repeats;

  // Leaves the sample empty, but keeps its room.
  ColumnSummary summarise(Simd simd, int32_t bins);
};

// The samples of all columns, which many threads add to.
class SampledColumns {
 public:
  // Columns whose numbers are equal modulo this share a lock.
  static constexpr int kLocks = 64;

  explicit SampledColumns(const SamplePlan& plan)
      : weighted_(plan.rows.weighted), columns_(plan.columns.size()) {}

  void append(int32_t column, const ColumnSample& more);

  // The columns of these values share a lock.
  void append(std::span<const RepeatedValue> values);

  // Not while anything is being appended.
  ColumnSample& operator[](int32_t column) { return columns_[column]; }
  std::vector<SampledValue> take();

 private:
  struct alignas(64) Lock {
    std::mutex mutex;
  };

  bool weighted_;
  std::vector<ColumnSample> columns_;
  std::array<Lock, kLocks> locks_;
};

// One thread's way to sample values that come in no order of column. Sparse data often holds the
// same few values millions of times, so equal ones are counted in a cache and passed on as one.
class ValueTally {
 public:
  // Borrows both.
  ValueTally(const SamplePlan& plan, SampledColumns& columns);

  // Keeps the value if the plan wants it. It is present and has been through as_feature.
  void consider(int32_t column, float feature, uint32_t draw, uint32_t weight) {
    const uint32_t key = order_key(feature);
    // The columns of one value take neighbouring counters, and so never evict each other.
    Counter& counter =
        counters_[(column + (((key + weight) * 0x9e3779b97f4a7c15) >> 40)) & counter_mask_];
    const SampledValue value{column, key, weight};
    if (counter.seen.value != value || counter.seen.count == UINT32_MAX) [[unlikely]] {
      refill(counter, value);
    }
    counter.seen.count += draw < counter.draws_below ? 1 : 0;
  }

  // Adds up the counts that several tallies of one plan hold of a value, leaving less to flush.
  static void merge(const Threads& threads, std::span<ValueTally* const> tallies);

  // Passes on all that it holds.
  void flush();

 private:
  struct Counter {
    RepeatedValue seen{{-1, 0, 0}, 0};
    int64_t draws_below = 0;  // as for the column, unless the value is one of its extras
  };

  void refill(Counter& counter, SampledValue value);
  void evict(Counter& counter);

  const SamplePlan& plan_;
  SampledColumns& columns_;
  std::vector<Counter> counters_;
  uint64_t counter_mask_;
  std::array<std::vector<RepeatedValue>, SampledColumns::kLocks> evicted_;  // by lock
};

}  // namespace hornbeam::cpu
