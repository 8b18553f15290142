#include "backend/cpu/growing/ranked_search.h"

#include <algorithm>

namespace hornbeam::cpu {

void RankedSearch::search(const NodeSearch& node, int32_t planes, int32_t index,
                          const BinnedColumn& column, Split& best) {
  ranked_.resize(column.bins);
  for (int32_t code = 1; code <= column.bins; ++code) ranked_[code - 1] = node.rank(column, code);
  const int32_t most = node.most_taken(column);
  sort_ends(most + 1);
  for (const bool from_top : {false, true}) {
    taken_.assign(planes, {});
    for (int32_t taken = 1; taken <= most; ++taken) {
      const int32_t code = NodeSearch::code_from_end(ranked_.data(), column, from_top, taken - 1);
      bool is_empty = true;
      for (int32_t plane = 0; plane < planes; ++plane) {
        const GradientSum bin = node.bin(column, plane, code);
        taken_[plane] += bin;
        is_empty = is_empty && bin.is_zero();
      }
      // An empty category gives the split before it again, which wins the tie.
      if (is_empty && taken > 1) continue;
      node.try_ranked(
          index, column, ranked_.data(), from_top, taken,
          [&](int32_t plane) { return taken_[plane]; }, best);
    }
  }
}

// Categories of no weight, which are most of them in a small node, are in order already.
void RankedSearch::sort_ends(int32_t each) {
  const auto zeros = std::stable_partition(
      ranked_.begin(), ranked_.end(), [](const RankedCategory& own) { return own.weight < 0; });
  const auto positives = std::stable_partition(
      zeros, ranked_.end(), [](const RankedCategory& own) { return own.weight == 0; });
  const auto sort_part = [&](auto first, auto last) {
    const auto low_end = std::clamp(ranked_.begin() + each, first, last);
    const auto high_end = std::clamp(ranked_.end() - each, low_end, last);
    if (low_end != high_end) {
      if (low_end != first) std::nth_element(first, low_end, last);
      if (high_end != last) std::nth_element(low_end, high_end, last);
    }
    std::sort(first, low_end == high_end ? last : low_end);
    if (low_end != high_end) std::sort(high_end, last);
  };
  sort_part(ranked_.begin(), zeros);
  sort_part(positives, ranked_.end());
}

}  // namespace hornbeam::cpu
