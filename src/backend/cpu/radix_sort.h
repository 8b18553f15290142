#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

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
  for (int64_t i = 0; i < count; ++i) varying |= keys[i] ^ keys[0];

  const int64_t grain =
      clamped<int64_t>(ceil_div<int64_t>(count, threads.count()), 1 << 15, 1 << 22);
  std::vector<std::array<uint32_t, kDigits>> places(ceil_div(count, grain));
  std::vector<Key> spare_keys(count);
  std::vector<uint32_t> spare_values(values != nullptr ? count : 0);
  std::pair from(keys, values);
  std::pair to(spare_keys.data(), spare_values.data());
  while (varying != 0) {
    const int shift = __builtin_ctzll(varying);
    varying &= ~(static_cast<Key>(kDigits - 1) << shift);
    const auto digit = [shift](Key key) { return (key >> shift) & (kDigits - 1); };
    threads.run_ranges(count, grain, [&](int64_t begin, int64_t end, int) {
      auto& counts = places[begin / grain];
      counts.fill(0);
      for (int64_t i = begin; i < end; ++i) ++counts[digit(from.first[i])];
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
      const auto [from_keys, from_values] = from;
      const auto [to_keys, to_values] = to;
      for (int64_t i = begin; i < end; ++i) {
        const uint32_t place = next_place[digit(from_keys[i])]++;
        to_keys[place] = from_keys[i];
        if (from_values != nullptr) to_values[place] = from_values[i];
      }
    });
    std::swap(from, to);
  }
  if (from.first != keys) {
    std::copy_n(from.first, count, keys);
    if (values != nullptr) std::copy_n(from.second, count, values);
  }
}

}  // namespace hornbeam::cpu
