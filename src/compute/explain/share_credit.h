#pragma once

#include "compute/explain/records.h"
#include "model/derivation.h"

namespace hornbeam {

// For Shapley values, a split on a derived column counts towards the column that it was computed
// from. Derived columns with the same several sources count together as one more player: this one.
struct JointPlayer {
  int32_t parts[kMostSources];  // the columns' own players
  int32_t part_count;
};

// Divides each joint player's sums equally among its source columns. Runs over rows.
//
// Interactions follow on both axes: with A the matrix of shares, M becomes A' M A. A diagonal cell
// is never stored, being what a player's pairs leave of its value.
struct ShareCredit {
  static constexpr int64_t kGrain = kExplainedLanes;

  const JointPlayer* joint;
  int64_t first_joint;  // the players before it are columns
  SumLayout layout;
  Tiled<int64_t> sums;

  HB_PORTABLE void operator()(int64_t row) const {
    int64_t* own = sums.of(row);
    for (int64_t player = layout.players - 1; player >= first_joint; --player) {
      const JointPlayer& shared = joint[player - first_joint];
      if (layout.pairs) share_pairs(own, player, shared);
      const int64_t share = own[player * sums.lanes] / shared.part_count;
      for (int32_t at = 0; at < shared.part_count; ++at)
        own[shared.parts[at] * sums.lanes] += share;
    }
  }

 private:
  // The players after this one have been shared out already. A pair's sum stands for both cells.
  HB_PORTABLE void share_pairs(int64_t* own, int64_t player, const JointPlayer& shared) const {
    const auto pair = [&](int64_t one, int64_t other) -> int64_t& {
      return own[layout.pair(one, other) * sums.lanes];
    };
    const int32_t count = shared.part_count;
    int64_t diagonal = own[player * sums.lanes];
    for (int64_t other = 0; other < player; ++other) {
      const int64_t both = pair(player, other);
      if (both == 0) continue;
      diagonal -= both / 2;
      for (int32_t at = 0; at < count; ++at) {
        if (shared.parts[at] != other) pair(shared.parts[at], other) += both / count;
      }
    }
    for (int32_t later = 1; later < count; ++later) {
      for (int32_t earlier = 0; earlier < later; ++earlier) {
        pair(shared.parts[later], shared.parts[earlier]) += diagonal / (count * count) * 2;
      }
    }
  }
};

}  // namespace hornbeam
