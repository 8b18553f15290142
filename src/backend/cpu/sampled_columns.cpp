#include "backend/cpu/sampled_columns.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "backend/cpu/bucketed_keys.h"
#include "backend/cpu/radix_sort.h"

namespace hornbeam::cpu {
namespace {

template <class Sorted>
ColumnSummary summary_of(const Sorted& sample, int32_t bins) {
  std::vector<float> edges(lesser<int64_t>(bins, sample.count));
  const SampleSummary summary = choose_edges(sample, bins, edges.data());
  return {summary, {edges.begin(), edges.begin() + summary.bins}};
}

// Most continuous columns need no sorting. Absent unless the keys turn out to be spread thinly.
std::optional<ColumnSummary> summary_unsorted(Simd simd, std::span<const uint32_t> keys,
                                              int32_t bins) {
  constexpr int64_t kFewestKeysPerBin = 24;
  const int64_t count = std::ssize(keys);
  if (count < kFewestKeysPerBin * bins) return std::nullopt;
  std::optional<BucketedKeys> buckets;
  with_simd(simd, [&](auto) { buckets.emplace(keys); });
  if (buckets->largest_bucket() * bins >= count) return std::nullopt;
  buckets->deal();
  std::vector<float> edges(bins);
  const SortedSample<uint32_t, uint32_t, BucketedKeys&> sample{*buckets, nullptr, count};
  const SampleSummary summary = jump_to_edges(sample, bins, edges.data());
  edges.resize(summary.bins);
  return ColumnSummary{summary, std::move(edges)};
}

// Merges the repeats in, as values of that much more weight.
ColumnSummary summary_with(std::span<RepeatedValue> repeats, const SortedSample<uint32_t>& singles,
                           int32_t bins) {
  std::ranges::sort(repeats, {}, [](const RepeatedValue& repeat) { return repeat.value.key; });
  std::vector<uint32_t> keys(singles.count + repeats.size());
  std::vector<int64_t> weights(keys.size());
  int64_t count = singles.count;
  auto repeat = repeats.begin();
  for (int64_t next = 0, single = 0; next < std::ssize(keys); ++next) {
    if (repeat == repeats.end() ||
        (single < singles.count && singles.keys[single] < repeat->value.key)) {
      keys[next] = singles.keys[single];
      weights[next] = singles.weights != nullptr ? singles.weights[single] : 1;
      ++single;
    } else {
      keys[next] = repeat->value.key;
      weights[next] = int64_t{repeat->value.weight} * repeat->count;
      count += repeat->count;
      ++repeat;
    }
  }
  ColumnSummary summary = summary_of(
      SortedSample<uint32_t, int64_t>{keys.data(), weights.data(), std::ssize(keys)}, bins);
  summary.count = count;
  return summary;
}

}  // namespace

ColumnSummary ColumnSample::summarise(Simd simd, int32_t bins) {
  std::optional<ColumnSummary> summary;
  if (weights.empty() && repeats.empty()) summary = summary_unsorted(simd, keys, bins);
  if (!summary) {
    uint32_t* own_weights = weights.empty() ? nullptr : weights.data();
    radix_sort(Threads(1), keys.data(), own_weights, std::ssize(keys));
    const SortedSample<uint32_t> sorted{keys.data(), own_weights, std::ssize(keys)};
    summary = repeats.empty() ? summary_of(sorted, bins) : summary_with(repeats, sorted, bins);
  }
  keys.clear();
  weights.clear();
  repeats.clear();
  return std::move(*summary);
}

void SampledColumns::append(int32_t column, const ColumnSample& more) {
  const std::lock_guard lock(locks_[column % kLocks].mutex);
  ColumnSample& sample = columns_[column];
  sample.keys.insert(sample.keys.end(), more.keys.begin(), more.keys.end());
  sample.weights.insert(sample.weights.end(), more.weights.begin(), more.weights.end());
}

void SampledColumns::append(std::span<const RepeatedValue> values) {
  // A few copies take less room than a repeat, and keep continuous columns free of them.
  constexpr uint32_t kMostCopies = 4;
  if (values.empty()) return;
  const std::lock_guard lock(locks_[values.front().value.column % kLocks].mutex);
  for (const RepeatedValue& repeat : values) {
    ColumnSample& sample = columns_[repeat.value.column];
    if (repeat.count > kMostCopies) {
      sample.repeats.push_back(repeat);
      continue;
    }
    for (uint32_t copy = 0; copy < repeat.count; ++copy) {
      sample.keys.push_back(repeat.value.key);
      if (weighted_) sample.weights.push_back(repeat.value.weight);
    }
  }
}

std::vector<SampledValue> SampledColumns::take() {
  std::vector<SampledValue> values;
  for (int32_t index = 0; index < std::ssize(columns_); ++index) {
    const ColumnSample column = std::exchange(columns_[index], {});
    for (size_t i = 0; i < column.keys.size(); ++i) {
      values.push_back({index, column.keys[i], weighted_ ? column.weights[i] : 1});
    }
    for (const auto& [value, count] : column.repeats) values.insert(values.end(), count, value);
  }
  return values;
}

ValueTally::ValueTally(const SamplePlan& plan, SampledColumns& columns)
    : plan_(plan),
      columns_(columns),
      counters_(std::bit_ceil(clamped<size_t>(plan.columns.size() * 3 / 2, 1 << 10, 1 << 16))),
      counter_mask_(counters_.size() - 1) {}

void ValueTally::refill(Counter& counter, SampledValue value) {
  evict(counter);
  const ColumnSampling& sampling = plan_.columns[value.column];
  const bool is_extra = sampling.is_extra(from_order_key(value.key), plan_.known_values.data());
  counter = {{value, 0}, is_extra ? kAllDraws : sampling.draws_below};
}

void ValueTally::evict(Counter& counter) {
  constexpr size_t kAppendedTogether = 256;
  if (counter.seen.count == 0) return;
  std::vector<RepeatedValue>& evicted =
      evicted_[counter.seen.value.column % SampledColumns::kLocks];
  evicted.push_back(counter.seen);
  counter.seen.count = 0;
  if (evicted.size() < kAppendedTogether) return;
  columns_.append(evicted);
  evicted.clear();
}

void ValueTally::merge(const Threads& threads, std::span<ValueTally* const> tallies) {
  constexpr int64_t kGrain = 512;
  const int64_t counters = std::ssize(tallies.front()->counters_);
  threads.run_ranges(counters, kGrain, [&](int64_t begin, int64_t end, int) {
    // The tallies take turns to receive, so that all have as much to flush.
    ValueTally* receiver = tallies[begin / kGrain % tallies.size()];
    for (ValueTally* giver : tallies) {
      for (int64_t index = begin; giver != receiver && index < end; ++index) {
        Counter& to = receiver->counters_[index];
        Counter& from = giver->counters_[index];
        if (to.seen.count == 0) {
          std::swap(to, from);
        } else if (to.seen.value == from.seen.value &&
                   from.seen.count <= UINT32_MAX - to.seen.count) {
          to.seen.count += std::exchange(from.seen.count, 0);
        }
      }
    }
  });
}

void ValueTally::flush() {
  for (Counter& counter : counters_) evict(counter);
  for (std::vector<RepeatedValue>& evicted : evicted_) columns_.append(std::exchange(evicted, {}));
}

}  // namespace hornbeam::cpu
