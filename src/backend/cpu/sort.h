#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/memory.h"
#include "base/threads.h"

namespace hornbeam::cpu {

namespace detail {

template <class Key>
void insertion_sort(Key* keys, uint32_t* values, int64_t count, Key sorted_bits) {
  const auto precedes = [&](Key a, Key b) { return (a & sorted_bits) < (b & sorted_bits); };
  for (int64_t next = 1; next < count; ++next) {
    const int64_t place = std::upper_bound(keys, keys + next, keys[next], precedes) - keys;
    std::rotate(keys + place, keys + next, keys + next + 1);
    if (values != nullptr) std::rotate(values + place, values + next, values + next + 1);
  }
}

template <class Key>
Key varying_bits(const Threads& threads, const Key* keys, int64_t count, int64_t grain) {
  std::vector<Key> of_parts(ceil_div(count, grain));
  threads.run_ranges(count, grain, [&](int64_t begin, int64_t end, int) {
    Key varying = 0;
    for (int64_t i = begin; i < end; ++i) varying |= keys[i] ^ keys[0];
    of_parts[begin / grain] = varying;
  });
  Key varying = 0;
  for (const Key bits : of_parts) varying |= bits;
  return varying;
}

}  // namespace detail

// A stable sort by ascending unsigned key, of which only `sorted_bits` count. `values`, if not
// null, move with their keys. It writes all over the arrays, so they should be resident.
template <class Key>
void radix_sort(const Threads& threads, Key* keys, uint32_t* values, int64_t count,
                Key sorted_bits = ~Key{0}) {
  constexpr int kDigitBits = 11;
  constexpr int kDigits = 1 << kDigitBits;
  constexpr size_t kCacheLine = 64;
  constexpr int64_t kFewKeys = 96;
  if (count <= kFewKeys) return detail::insertion_sort(keys, values, count, sorted_bits);
  const int64_t grain =
      clamped<int64_t>(ceil_div<int64_t>(count, threads.count()), 1 << 15, 1 << 22);
  Key varying = detail::varying_bits(threads, keys, count, grain) & sorted_bits;

  std::vector<std::array<uint32_t, kDigits>> places(ceil_div(count, grain));
  const Buffer<Key> spare_keys(host_memory(), count, Residence::kResident);
  const Buffer<uint32_t> spare_values(host_memory(), values != nullptr ? count : 0,
                                      Residence::kResident);
  std::pair from(keys, values);
  std::pair to(spare_keys.data(), spare_values.data());
  while (varying != 0) {
    const int shift = std::countr_zero(varying);
    // The passes share the bits evenly, since fewer digits keep more places in the cache.
    const int bits_left = std::popcount(varying);
    const int width = ceil_div(bits_left, ceil_div(bits_left, kDigitBits));
    const Key mask = (varying >> shift) & ((1 << width) - 1);
    varying ^= mask << shift;
    const auto digit = [shift, mask](Key key) { return (key >> shift) & mask; };
    threads.run_ranges(count, grain, [&](int64_t begin, int64_t end, int) {
      auto& counts = places[begin / grain];
      counts.fill(0);
      const auto digit_of = digit;
      for (const Key key : std::span(from.first + begin, from.first + end)) ++counts[digit_of(key)];
    });
    uint32_t next = 0;
    for (Key value = 0; value <= mask; ++value) {
      for (auto& part : places) {
        const uint32_t digits_here = std::exchange(part[value], next);
        next += digits_here;
      }
    }
    threads.run_ranges(count, grain, [&](int64_t begin, int64_t end, int) {
      // Local copies cannot alias the output.
      auto& next_place = places[begin / grain];
      const auto digit_of = digit;
      const auto [from_keys, from_values] = from;
      const auto [to_keys, to_values] = to;
      for (int64_t i = begin; i < end; ++i) {
        const Key key = from_keys[i];
        const uint32_t place = next_place[digit_of(key)]++;
        // There are more places being written than the processor would follow by itself.
        __builtin_prefetch(to_keys + place + kCacheLine / sizeof(Key), 1);
        to_keys[place] = key;
        if (from_values == nullptr) continue;
        __builtin_prefetch(to_values + place + kCacheLine / sizeof(uint32_t), 1);
        to_values[place] = from_values[i];
      }
    });
    std::swap(from, to);
  }
  if (from.first == keys) return;
  threads.run_ranges(count, grain, [&](int64_t begin, int64_t end, int) {
    std::copy(from.first + begin, from.first + end, keys + begin);
    if (values != nullptr) std::copy(from.second + begin, from.second + end, values + begin);
  });
}

// Sorts as radix_sort does, but reads and writes the arrays only in order and a long piece at a
// time, so they need not be resident. It keeps at most `resident_bytes` of them in memory.
void merge_sort(const Threads& threads, uint64_t* keys, uint32_t* values, int64_t count,
                uint64_t sorted_bits, int64_t resident_bytes);

}  // namespace hornbeam::cpu
