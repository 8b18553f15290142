#include "backend/cpu/cpu_arrays.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "backend/cpu/radix_sort.h"

namespace hornbeam::cpu {
namespace {
constexpr int64_t kGrain = 1 << 15;
}

int64_t CpuArrays::find_outside(const float* values, int64_t count, ValueRange range) {
  std::vector<int64_t> firsts(machine_.threads.count(), count);
  machine_.run_ranges(count, kGrain, [&](int64_t begin, int64_t end, int worker) {
    const float* found = std::find_if_not(values + begin, values + end,
                                          [range](float value) { return range.contains(value); });
    if (found != values + end) firsts[worker] = lesser<int64_t>(firsts[worker], found - values);
  });
  const int64_t first = *std::min_element(firsts.begin(), firsts.end());
  return first < count ? first : -1;
}

double CpuArrays::largest_magnitude(const double* values, int64_t count) {
  std::vector<int64_t> largest(machine_.threads.count());
  machine_.run_ranges(count, kGrain, [&](int64_t begin, int64_t end, int worker) {
    int64_t bits = largest[worker];
    for (int64_t i = begin; i < end; ++i) {
      bits = greater(bits, bits_as<int64_t>(values[i]) & INT64_MAX);
    }
    largest[worker] = bits;
  });
  return bits_as<double>(*std::max_element(largest.begin(), largest.end()));
}

ExactSum CpuArrays::sum_scaled(const double* values, int64_t count, double scale) {
  std::vector<ExactSum> sums(machine_.threads.count());
  machine_.run_ranges(count, kGrain, [&](int64_t begin, int64_t end, int worker) {
    ExactSum sum = sums[worker];
    for (int64_t i = begin; i < end; ++i) sum.add(values[i] * scale);
    sums[worker] = sum;
  });
  return std::accumulate(sums.begin(), sums.end(), ExactSum(), [](ExactSum a, ExactSum b) {
    return ExactSum{a.high + b.high, a.low + b.low};
  });
}

void CpuArrays::sort_pairs(uint64_t* keys, uint32_t* values, int64_t count) {
  // Only the calling thread can keep to a budget's steps.
  radix_sort(is_paging() ? Threads(1) : machine_.threads, keys, values, count);
}

void CpuArrays::running_sum(int64_t* values, int64_t count) {
  in_steps(count, [&](int64_t begin, int64_t end) {
    int64_t* first = values + greater<int64_t>(begin - 1, 0);
    std::inclusive_scan(first, values + end, first);
  });
}

}  // namespace hornbeam::cpu
