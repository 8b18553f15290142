#pragma once

#include "base/portable.h"
#include "math/float_bits.h"

namespace hornbeam {

// One column's sampled values in ascending order. The low 32 bits of a key are its order_key.
template <class Key>
struct SortedSample {
  const Key* keys;
  const uint32_t* weights;  // null if all are equal
  int64_t count;

  HB_PORTABLE float value(int64_t index) const {
    return from_order_key(static_cast<uint32_t>(keys[index]));
  }

  // Calls visit(value, its total weight) for each distinct value.
  template <class Visit>
  HB_PORTABLE void for_each_value(Visit visit) const {
    int64_t weight = 0;
    for (int64_t index = 0; index < count; ++index) {
      weight += weights != nullptr ? weights[index] : 1;
      if (index + 1 == count || keys[index + 1] != keys[index]) {
        visit(value(index), static_cast<double>(weight));
        weight = 0;
      }
    }
  }
};

struct SampleSummary {
  int64_t count = 0;
  int32_t bins = 0;
  bool bin_per_value = true;
  float largest = 0;
};

namespace detail {

// The weight of one bin when each value at least that heavy gets a bin to itself and the other
// values share the remaining bins equally.
template <class Key>
HB_PORTABLE double share_of_a_bin(const SortedSample<Key>& sample, double total, double heaviest,
                                  int32_t bins) {
  constexpr int kMostRefinements = 12;
  double share = total / bins;
  int32_t known_heavy = 0;
  for (int step = 0; step < kMostRefinements && heaviest > share; ++step) {
    int32_t heavy = 0;
    double light_weight = 0;
    sample.for_each_value([&](float, double weight) {
      heavy += weight >= share ? 1 : 0;
      light_weight += weight >= share ? 0 : weight;
    });
    if (heavy == known_heavy || heavy >= bins) break;
    known_heavy = heavy;
    share = light_weight / (bins - heavy);
  }
  return share;
}

}  // namespace detail

// Writes the smallest value of each of at most `bins` bins. Few enough values get a bin each.
// Otherwise bins hold equal weight, where a frequent value counts for one bin at most, so that it
// neither wastes bins nor starves the values around it.
template <class Key>
HB_PORTABLE SampleSummary choose_edges(const SortedSample<Key>& sample, int32_t bins,
                                       float* edges) {
  if (sample.count == 0) return {};
  SampleSummary summary{sample.count, 0, true, sample.value(sample.count - 1)};
  int64_t distinct = 0;
  double total = 0;
  double heaviest = 0;
  sample.for_each_value([&](float value, double weight) {
    if (distinct < bins) edges[distinct] = value;
    ++distinct;
    total += weight;
    heaviest = greater(heaviest, weight);
  });
  if (distinct <= bins) {
    summary.bins = static_cast<int32_t>(distinct);
    return summary;
  }

  summary.bin_per_value = false;
  const double share = detail::share_of_a_bin(sample, total, heaviest, bins);
  double remaining = total;
  if (heaviest > share) {
    remaining = 0;
    sample.for_each_value([&](float, double weight) { remaining += lesser(weight, share); });
  }
  double room = -total;  // in the current bin
  bool after_frequent = false;
  sample.for_each_value([&](float value, double weight) {
    const double counted = lesser(weight, share);
    const int32_t bins_left = bins - summary.bins;
    // A very frequent value, such as zero in a mostly empty column, is kept apart from its
    // neighbours for as long as that leaves enough bins for the rest.
    const bool frequent = weight >= 4 * share;
    const bool set_apart = (frequent || after_frequent) && remaining < 2 * share * bins_left;
    if (bins_left > 0 && (counted / 2 > room || set_apart)) {
      edges[summary.bins++] = value;
      room = remaining / bins_left;
    }
    room -= counted;
    remaining -= counted;
    after_frequent = frequent;
  });
  return summary;
}

}  // namespace hornbeam
