#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/budget.h"
#include "base/threads.h"

namespace hornbeam::cpu {

namespace detail {

template <class Key>
void insertion_sort(Key* keys, uint32_t* values, int64_t count) {
  for (int64_t next = 1; next < count; ++next) {
    const int64_t place = std::upper_bound(keys, keys + next, keys[next]) - keys;
    std::rotate(keys + place, keys + next, keys + next + 1);
    if (values != nullptr) std::rotate(values + place, values + next, values + next + 1);
  }
}

}  // namespace detail

// A stable sort by ascending unsigned key. `values`, if not null, move with their keys.
template <class Key>
void radix_sort(const Threads& threads, Key* keys, uint32_t* values, int64_t count) {
  constexpr int kDigitBits = 11;
  constexpr int kDigits = 1 << kDigitBits;
  constexpr int64_t kFewKeys = 96;
  if (count <= kFewKeys) return detail::insertion_sort(keys, values, count);
  Key varying = 0;
  const auto for_each = [](int64_t begin, int64_t end, auto visit) {
    in_steps(end - begin, [&](int64_t first, int64_t last) {
      for (int64_t i = begin + first; i < begin + last; ++i) visit(i);
    });
  };
  for_each(0, count, [&, first = keys[0]](int64_t i) { varying |= keys[i] ^ first; });

  const int64_t grain =
      clamped<int64_t>(ceil_div<int64_t>(count, threads.count()), 1 << 15, 1 << 22);
  std::vector<std::array<uint32_t, kDigits>> places(ceil_div(count, grain));
  const Buffer<Key> spare_keys(host_memory(), count);
  const Buffer<uint32_t> spare_values(host_memory(), values != nullptr ? count : 0);
  std::pair from(keys, values);
  std::pair to(spare_keys.data(), spare_values.data());
  while (varying != 0) {
    const int shift = __builtin_ctzll(varying);
    varying &= ~(static_cast<Key>(kDigits - 1) << shift);
    const auto digit = [shift](Key key) { return (key >> shift) & (kDigits - 1); };
    threads.run_ranges(count, grain, [&](int64_t begin, int64_t end, int) {
      auto& counts = places[begin / grain];
      counts.fill(0);
      for_each(begin, end, [&, source = from.first](int64_t i) { ++counts[digit(source[i])]; });
    });
    uint32_t next = 0;
    for (int value = 0; value < kDigits; ++value) {
      for (auto& part : places) {
        const uint32_t digits_here = std::exchange(part[value], next);
        next += digits_here;
      }
    }
    threads.run_ranges(count, grain, [&](int64_t begin, int64_t end, int) {
      auto& next_place = places[begin / grain];
      for_each(begin, end, [&next_place, digit, from, to](int64_t i) {
        const uint32_t place = next_place[digit(from.first[i])]++;
        to.first[place] = from.first[i];
        if (from.second != nullptr) to.second[place] = from.second[i];
      });
    });
    std::swap(from, to);
  }
  if (from.first != keys) {
    host_memory().copy(keys, from.first, spare_keys.bytes());
    host_memory().copy(values, from.second, spare_values.bytes());
  }
}

}  // namespace hornbeam::cpu
