#pragma once

#include "base/portable.h"
#include "math/float_bits.h"

namespace hornbeam {

// One column's sampled values in ascending order. The low 32 bits of a key are its order_key.
template <class Key, class Weight = uint32_t, class Keys = const Key*>
struct SortedSample {
  Keys keys;
  const Weight* weights;  // null if all are equal
  int64_t count;

  HB_PORTABLE float value(int64_t index) const {
    return from_order_key(static_cast<uint32_t>(keys[index]));
  }

  // The first index after `index` that has another value, or `count`.
  HB_PORTABLE int64_t end_of_run(int64_t index) const {
    const Key key = keys[index];
    int64_t step = 1;
    for (; index + step < count && keys[index + step] == key; step *= 2) index += step;
    while ((step /= 2) > 0) index += index + step < count && keys[index + step] == key ? step : 0;
    return index + 1;
  }

  // Calls visit(value, its total weight) for each distinct value.
  template <class Visit>
  HB_PORTABLE void for_each_value(Visit visit) const {
    for (int64_t begin = 0; begin < count;) {
      const int64_t end = end_of_run(begin);
      int64_t weight = weights == nullptr ? end - begin : 0;
      for (int64_t i = begin; weights != nullptr && i < end; ++i) weight += weights[i];
      visit(value(begin), static_cast<double>(weight));
      begin = end;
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
template <class Sample>
HB_PORTABLE double share_of_a_bin(const Sample& sample, double total, double heaviest,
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

// Whether a few probes show that weights are equal and that no value would fill a bin.
template <class Sample>
HB_PORTABLE bool is_evenly_spread(const Sample& sample, int32_t bins) {
  const int64_t half_a_bin = sample.count / bins / 2;
  if (sample.weights != nullptr || half_a_bin == 0) return false;
  for (int64_t index = half_a_bin; index < sample.count; index += half_a_bin) {
    if (sample.keys[index] == sample.keys[index - half_a_bin]) return false;
  }
  return true;
}

}  // namespace detail

// What choose_edges finds in a sample of equal weights, all of whose values occur fewer than
// count / bins times. It jumps from each edge to the next, and reads only the keys around them.
template <class Sample>
HB_PORTABLE SampleSummary jump_to_edges(const Sample& sample, int32_t bins, float* edges) {
  int32_t found = 0;
  for (int64_t start = 0; start < sample.count && found < bins;) {
    const double room = static_cast<double>(sample.count - start) / (bins - found);
    edges[found++] = sample.value(start);
    const int64_t straddler = start + static_cast<int64_t>(room);
    if (straddler >= sample.count) break;
    int64_t begin = straddler;
    while (begin > start && sample.keys[begin - 1] == sample.keys[straddler]) --begin;
    const int64_t end = sample.end_of_run(straddler);
    const bool mostly_beyond = static_cast<double>(begin + end - 2 * start) / 2 > room;
    start = begin > start && mostly_beyond ? begin : end;
  }
  return {sample.count, found, false, sample.value(sample.count - 1)};
}

// Writes the smallest value of each of at most `bins` bins. Few enough values get a bin each.
// Otherwise bins hold equal weight, where a frequent value counts for one bin at most, so that it
// neither wastes bins nor starves the values around it.
template <class Sample>
HB_PORTABLE SampleSummary choose_edges(const Sample& sample, int32_t bins, float* edges) {
  if (sample.count == 0) return {};
  if (detail::is_evenly_spread(sample, bins)) return jump_to_edges(sample, bins, edges);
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
