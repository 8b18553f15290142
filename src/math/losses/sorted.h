#pragma once

#include "math/float_bits.h"
#include "math/kernel_list.h"
#include "math/losses/row_terms.h"

// Sorting rows, and walking along them in order. A "place" is an index into the sorted rows. What
// is needed of a row travels with its key, so that nothing has to be looked up afterwards.
namespace hornbeam {

// Ascending keys put NaN first, then the values in order, then the rows of weight 0.
constexpr uint32_t kMissingKey = 0;
constexpr uint32_t kWeightlessKey = UINT32_MAX;

HB_PORTABLE uint32_t sort_key(float value) {
  return is_missing(value) ? kMissingKey : order_key(value);
}

// An entry is a key in its high half, and any 32 bits in its low half.
HB_PORTABLE uint64_t make_entry(uint32_t key, uint32_t load) { return uint64_t{key} << 32 | load; }
HB_PORTABLE uint32_t key_of(uint64_t entry) { return static_cast<uint32_t>(entry >> 32); }
HB_PORTABLE uint32_t load_of(uint64_t entry) { return static_cast<uint32_t>(entry); }

// The first index from `low` on at which `reached`, which turns true only once, holds; or else
// `high`, which is not tested.
template <class Predicate>
HB_PORTABLE int64_t first_reaching(int64_t low, int64_t high, const Predicate& reached) {
  // The number of steps does not depend on the answers, which no branch predictor could guess.
  int64_t candidates = high - low + 1;
  while (candidates > 1) {
    const int64_t half = candidates / 2;
    low += half & (static_cast<int64_t>(reached(low + half - 1)) - 1);
    candidates -= half;
  }
  return low;
}

struct SortedView {
  const uint64_t* entries;
  int64_t count;

  HB_PORTABLE uint32_t key(int64_t place) const { return key_of(entries[place]); }

  HB_PORTABLE bool ends_tie(int64_t place) const {
    return place + 1 == count || key(place + 1) != key(place);
  }

  // Looks back in doubling steps, since most ties are short.
  HB_PORTABLE int64_t start_of_tie(int64_t place) const {
    const uint32_t tied = key(place);
    int64_t reach = 1;
    while (reach <= place && key(place - reach) == tied) reach *= 2;
    return first_reaching(greater<int64_t>(place - reach + 1, 0), place - reach / 2,
                          [&](int64_t other) { return key(other) == tied; });
  }
};

// A running sum of doubles is a fixed tree of additions over blocks of this many, so its rounding
// does not depend on who computes it.
constexpr int64_t kRunningSumBlock = 64;

// Runs over blocks.
template <class T>
struct SumWithinBlocks {
  static constexpr int64_t kGrain = 256;

  T* values;
  int64_t count;
  T* block_totals;

  HB_PORTABLE void operator()(int64_t block) const {
    const int64_t end = lesser(count, (block + 1) * kRunningSumBlock);
    T sum{};
    for (int64_t index = block * kRunningSumBlock; index < end; ++index) {
      sum = sum + values[index];
      values[index] = sum;
    }
    block_totals[block] = sum;
  }
};

template <class T>
struct AddEarlierBlocks {
  T* from_second_block;
  const T* running_totals;

  HB_PORTABLE void operator()(int64_t index) const {
    from_second_block[index] =
        from_second_block[index] + running_totals[static_cast<uint64_t>(index) / kRunningSumBlock];
  }
};

template <class T>
using RunningSumKernels = KernelList<SumWithinBlocks<T>, AddEarlierBlocks<T>>;

// These move items of one or two 32-bit words. The first word fits in an entry.
template <class T>
struct GatherItems {
  const T* items;
  const uint32_t* sources;
  T* out;

  HB_PORTABLE void operator()(int64_t index) const { out[index] = items[sources[index]]; }
};

template <class T>
struct AddressItems {
  const T* items;
  const uint32_t* destinations;
  uint64_t* entries;
  uint32_t* second_words;

  HB_PORTABLE void operator()(int64_t index) const {
    if constexpr (sizeof(T) == sizeof(uint32_t)) {
      entries[index] = make_entry(destinations[index], bits_as<uint32_t>(items[index]));
    } else {
      const auto words = bits_as<uint64_t>(items[index]);
      entries[index] = make_entry(destinations[index], load_of(words));
      second_words[index] = key_of(words);
    }
  }
};

template <class T>
struct UnpackItems {
  const uint64_t* entries;
  const uint32_t* second_words;
  T* out;

  HB_PORTABLE void operator()(int64_t index) const {
    if constexpr (sizeof(T) == sizeof(uint32_t)) {
      out[index] = bits_as<T>(load_of(entries[index]));
    } else {
      out[index] = bits_as<T>(make_entry(second_words[index], load_of(entries[index])));
    }
  }
};

template <class T>
using MovingKernels = KernelList<GatherItems<T>, AddressItems<T>, UnpackItems<T>>;

using SortedKernels = JoinKernels<RunningSumKernels<double>, MovingKernels<float>,
                                  MovingKernels<GradientPair>, KernelList<UnpackItems<uint32_t>>>;

}  // namespace hornbeam
