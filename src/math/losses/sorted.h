#pragma once

#include "math/float_bits.h"
#include "math/kernel_list.h"
#include "math/losses/row_terms.h"

// Sorting rows, and walking along them in order. A "place" is an index into the sorted rows.
namespace hornbeam {

enum class SortBy : uint8_t { kAscending, kDescending, kMagnitude };

// Rows of weight 0 get this key, which sorts after all others.
constexpr uint64_t kWeightlessKey = uint64_t{1} << 32;

struct MakeSortKeys {
  const float* values;
  RowWeights weights;
  SortBy by;
  uint64_t* keys;
  uint32_t* rows;

  HB_PORTABLE void operator()(int64_t row) const {
    const uint32_t flipped = by == SortBy::kDescending ? 1U << 31 : 0;
    const uint32_t kept = by == SortBy::kMagnitude ? ~(1U << 31) : ~0U;
    const uint32_t key =
        order_key(bits_as<float>((bits_as<uint32_t>(values[row]) & kept) ^ flipped));
    keys[row] = weights[row] == 0 ? kWeightlessKey : key;
    rows[row] = static_cast<uint32_t>(row);
  }
};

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
  const uint64_t* keys;
  const uint32_t* rows;
  int64_t count;

  HB_PORTABLE bool ends_tie(int64_t place) const {
    return place + 1 == count || keys[place + 1] != keys[place];
  }

  // Looks back in doubling steps, since most ties are short.
  HB_PORTABLE int64_t start_of_tie(int64_t place) const {
    const uint64_t key = keys[place];
    int64_t reach = 1;
    while (reach <= place && keys[place - reach] == key) reach *= 2;
    return first_reaching(greater<int64_t>(place - reach + 1, 0), place - reach / 2,
                          [&](int64_t other) { return keys[other] == key; });
  }
};

// A running sum of doubles is a fixed tree of additions over blocks of this many, so its rounding
// does not depend on who computes it.
constexpr int64_t kRunningSumBlock = 64;

// Runs over blocks.
struct SumWithinBlocks {
  static constexpr int64_t kGrain = 256;

  double* values;
  int64_t count;
  double* block_totals;

  HB_PORTABLE void operator()(int64_t block) const {
    const int64_t end = lesser(count, (block + 1) * kRunningSumBlock);
    double sum = 0;
    for (int64_t index = block * kRunningSumBlock; index < end; ++index) {
      sum += values[index];
      values[index] = sum;
    }
    block_totals[block] = sum;
  }
};

struct AddEarlierBlocks {
  double* from_second_block;
  const double* running_totals;

  HB_PORTABLE void operator()(int64_t index) const {
    from_second_block[index] += running_totals[static_cast<uint64_t>(index) / kRunningSumBlock];
  }
};

struct GatherWeights {
  const uint32_t* rows;
  RowWeights weights;
  double* out;

  HB_PORTABLE void operator()(int64_t place) const { out[place] = weights[rows[place]]; }
};

using SortedKernels = KernelList<MakeSortKeys, SumWithinBlocks, AddEarlierBlocks, GatherWeights>;

}  // namespace hornbeam
