#include "backend/cpu/cpu_arrays.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "backend/cpu/sort.h"

namespace hornbeam::cpu {
namespace {
constexpr int64_t kGrain = 1 << 15;
}

int64_t CpuArrays::find_outside(const float* values, int64_t count, ValueRange range) {
  std::vector<int64_t> firsts(machine_.threads.count(), count);
  machine_.run_ranges(count, kGrain, [&](int64_t begin, int64_t end, int worker) {
    int32_t outside = 0;
    for (int64_t i = begin; i < end; ++i) outside |= range.contains(values[i]) ? 0 : 1;
    if (outside == 0) return;
    const float* found = std::find_if_not(values + begin, values + end,
                                          [range](float value) { return range.contains(value); });
    firsts[worker] = lesser<int64_t>(firsts[worker], found - values);
  });
  const int64_t first = *std::min_element(firsts.begin(), firsts.end());
  return first < count ? first : -1;
}

void CpuArrays::sort_pairs(uint64_t* keys, uint32_t* values, int64_t count, KeyBits bits) {
  const uint64_t sorted_bits = (UINT64_MAX >> (64 - bits.end)) & (UINT64_MAX << bits.first);
  const Budget* budget = Budget::current();
  const int64_t spare_bytes = count * static_cast<int64_t>(sizeof(*keys) + sizeof(*values));
  if (budget == nullptr || (!is_paging() && spare_bytes <= budget->share() / 2)) {
    radix_sort(machine_.threads, keys, values, count, sorted_bits);
  } else {
    merge_sort(machine_.threads, keys, values, count, sorted_bits, budget->share() / 2);
  }
}

void CpuArrays::running_sum(int64_t* values, int64_t count) {
  in_steps(count, [&](int64_t begin, int64_t end) {
    int64_t* first = values + greater<int64_t>(begin - 1, 0);
    std::inclusive_scan(first, values + end, first);
  });
}

GradientRange CpuArrays::measure(const GradientPair* pairs, int64_t count) {
  std::vector<GradientRange> parts(machine_.threads.count());
  machine_.run_ranges(count, 1 << 14, [&](int64_t begin, int64_t end, int worker) {
    GradientRangeOf<int32_t> range;
    for (int64_t row = begin; row < end; ++row) range.add(pairs[row]);
    parts[worker].merge(range);
  });
  GradientRange whole;
  for (const GradientRange& part : parts) whole.merge(part);
  return whole;
}

std::vector<GradientSum> CpuArrays::sum_by_leaf(const LeafTerms& terms, int64_t leaves) {
  constexpr int32_t kTile = 256;
  std::vector<std::vector<GradientSum>> parts(machine_.threads.count());
  machine_.run_ranges(terms.count, kGrain, [&](int64_t begin, int64_t end, int worker) {
    parts[worker].resize(leaves);
    GradientSum* sums = parts[worker].data();
    const LeafTerms own = terms;
    GradientSum fixed[kTile];
    int32_t places[kTile];
    for (int64_t first = begin; first < end; first += kTile) {
      const auto size = static_cast<int32_t>(lesser<int64_t>(kTile, end - first));
      for (int32_t i = 0; i < size; ++i) fixed[i] = own.scale.to_fixed(own.pairs[first + i]);
      for (int32_t i = 0; i < size; ++i) places[i] = static_cast<int32_t>(own.leaves[first + i]);
      for (int32_t i = 0; i < size; ++i) sums[places[i]] += fixed[i];
    }
  });
  std::vector<GradientSum> totals(leaves);
  for (const std::vector<GradientSum>& part : parts) {
    for (size_t leaf = 0; leaf < part.size(); ++leaf) totals[leaf] += part[leaf];
  }
  return totals;
}

}  // namespace hornbeam::cpu
