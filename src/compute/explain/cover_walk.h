#pragma once

#include "compute/explain/records.h"

// Shapley values of a tree in which an absent column is averaged out by the covers.
//
// Let each column be present with probability t. A row then takes side 0 of a split with
// probability share + trust(t) * lean. The lean is 1 - share or -share, by the side that the row
// belongs to, or 0 if an earlier split on that column has already sent it elsewhere. The trust is
// the probability that the column is present, given that the row has come this far. A column's
// Shapley value is the integral over t of the derivative of the expected value by that column's own
// t, and an interaction is that of a second derivative. With d columns on a path the integrand is a
// polynomial of degree d - 1, for which ceil(d / 2) Gauss-Legendre points are exact.
//
// One depth-first walk gives every derivative: the probability of reaching a split goes down, the
// expected value below it comes up, and the split adds reach * (gap between its sides) * lean *
// trust' to its column. Nothing depends on the row but the leans, so rows go through in lanes.
//
// All of this holds for a player that is several columns.
#if defined(__CUDACC__)
#define HB_EACH_LANE for (int lane = 0; lane < Tile::kLanes; ++lane)
#elif defined(__clang__)
#define HB_EACH_LANE \
  _Pragma("clang loop vectorize(assume_safety)") for (int lane = 0; lane < Tile::kLanes; ++lane)
#else
#define HB_EACH_LANE _Pragma("GCC ivdep") for (int lane = 0; lane < Tile::kLanes; ++lane)
#endif

namespace hornbeam {

// A number for each point of a batch.
struct alignas(16) AtPoints {
  float at[PointBatch::kMost];
};

// A player on the way down, with the level of its latest split, whose slope covers the others.
struct PathPlayer {
  int32_t player;
  int32_t level;
};

// A tile has kLanes rows, and gives for each of them
//   add(index, lane, units), lean(level, lane),
//   load<kPoints>(cell, lane), store<kPoints>(cell, lane, AtPoints),
// and for all of them
//   path_player(index), set_leans(level, test, category words, if left, if right).
// Held is how it keeps hold of a split: by value or by reference. With kPointsInVector it works on
// whole batches, whose unused points have no weight. A level takes this many cells.
HB_PORTABLE constexpr int cells_per_level(bool pairs) { return pairs ? 3 : 2; }

template <int kPoints, bool kPairs, class Tile>
class CoverWalk {
 public:
  HB_PORTABLE CoverWalk(const ExplainPass& pass, const Walk& walk, const PointBatch& points,
                        const Tile& tile)
      : splits_(pass.trees.splits + walk.first_split),
        values_(pass.trees.values + walk.first_value),
        trees_(pass.trees),
        count_(walk.splits),
        layout_(pass.layout),
        points_(points),
        tile_(tile) {}

  HB_PORTABLE void run() {
    AtPoints weights{};
    for (int q = 0; q < kPoints; ++q) weights.at[q] = points_.weight[q];
    HB_EACH_LANE store(cell(0, 0), lane, weights);
    typename Tile::Held next = splits_[0];
    for (int32_t number = 0; number < count_; ++number) {
      const typename Tile::Held held = next;
      const ExplainedSplit& split = held;
      next = splits_[number + 1];
      find_leans(split);
      if constexpr (kPairs) note_path(split);
      if ((split.first_is_leaf & split.second_is_leaf) == 0) {
        descend(split, number);
        continue;
      }
      ascend<true>(split, number);
      int32_t finished = split.level - static_cast<const ExplainedSplit&>(next).level;
      for (int32_t above = split.parent; finished > 0; --finished) {
        const typename Tile::Held held_above = splits_[above];
        const ExplainedSplit& parent = held_above;
        ascend<false>(parent, above);
        above = parent.parent;
      }
    }
  }

 private:
  struct Trust {
    AtPoints level;
    AtPoints slope;
  };

  // Holds a node's reach, weights included, and once that is done with its expected value.
  HB_PORTABLE static int32_t cell(int32_t level, int32_t side) {
    return cells_per_level(kPairs) * level + side;
  }

  // Holds the derivative of the log of the reach, by the column of that level's split.
  HB_PORTABLE static int32_t slope_cell(int32_t level) { return cell(level, 2); }

  HB_PORTABLE AtPoints load(int32_t from, int lane) const {
    return tile_.template load<kPoints>(from, lane);
  }

  HB_PORTABLE void store(int32_t to, int lane, const AtPoints& numbers) const {
    tile_.template store<kPoints>(to, lane, numbers);
  }

  // Of the probability of passing splits on one column that the row belongs to, with this share.
  HB_PORTABLE float inverse_of_passing(float share, int q) const {
    return 1.0F / (share * (1.0F - points_.at[q]) + points_.at[q]);
  }

  HB_PORTABLE Trust trust_at(const ExplainedSplit& split) const {
    Trust trust{};
    for (int q = 0; q < kPoints; ++q) {
      trust.level.at[q] = points_.at[q];
      trust.slope.at[q] = 1;
    }
    // The formula would give exactly this, and in one vector it is cheaper than a wrong guess.
    if (!Tile::kPointsInVector && split.earlier_place < 0) return trust;
    for (int q = 0; q < kPoints; ++q) {
      const float inverse = inverse_of_passing(split.earlier_share, q);
      trust.level.at[q] *= inverse;
      trust.slope.at[q] = split.earlier_share * inverse * inverse;
    }
    return trust;
  }

  // Positive times a lean if the row belongs to that side.
  HB_PORTABLE static float sign_of(int32_t side) { return static_cast<float>(1 - 2 * side); }

  HB_PORTABLE void find_leans(const ExplainedSplit& split) const {
    const int32_t level = split.level;
    const auto first_is_left = static_cast<float>(split.first_is_left);
    tile_.set_leans(level, split.test(), trees_.category_words, first_is_left - split.share,
                    (1.0F - first_is_left) - split.share);
    if (split.earlier_place < 0) return;
    const int32_t earlier = split.earlier_place >> 1;
    const float sign = sign_of(split.earlier_place & 1);
    HB_EACH_LANE {
      const uint32_t kept = -static_cast<uint32_t>(tile_.lean(earlier, lane) * sign > 0);
      tile_.lean(level, lane) = bits_as<float>(bits_as<uint32_t>(tile_.lean(level, lane)) & kept);
    }
  }

  HB_PORTABLE void note_path(const ExplainedSplit& split) {
    const int32_t player = trees_.player_of(split);
    int32_t index = split.earlier_place < 0 ? path_players_++ : 0;
    while (split.earlier_place >= 0 && tile_.path_player(index).player != player) ++index;
    tile_.path_player(index) = {player, static_cast<int32_t>(split.level)};
    if (split.level == 0) return;
    const typename Tile::Held held = splits_[split.parent];
    const ExplainedSplit& parent = held;
    const int32_t level = parent.level;
    const float share = parent.share_through(split.side);
    const float sign = sign_of(split.side);
    AtPoints belonging{};
    AtPoints astray{};
    for (int q = 0; q < kPoints; ++q) {
      belonging.at[q] = (1.0F - share) * inverse_of_passing(share, q);
      astray.at[q] = points_.astray_slope[q];
    }
    HB_EACH_LANE {
      const bool belongs = tile_.lean(level, lane) * sign > 0;
      AtPoints slope{};
      for (int q = 0; q < kPoints; ++q) slope.at[q] = belongs ? belonging.at[q] : astray.at[q];
      store(slope_cell(level), lane, slope);
    }
  }

  HB_PORTABLE void descend(const ExplainedSplit& split, int32_t number) const {
    const Trust trust = trust_at(split);
    const int32_t level = split.level;
    const int32_t own = cell(level, split.side);
    const float share = split.share;
    HB_EACH_LANE {
      const AtPoints reach = load(own, lane);
      const float lean = tile_.lean(level, lane);
      AtPoints first{};
      AtPoints second{};
      for (int q = 0; q < kPoints; ++q) {
        first.at[q] = reach.at[q] * (share + trust.level.at[q] * lean);
        second.at[q] = reach.at[q] - first.at[q];
      }
      store(cell(level + 1, 0), lane, first);
      store(cell(level + 1, 1), lane, second);
    }
    if (split.first_is_leaf == 0 && split.second_is_leaf == 0) return;
    const int32_t side = split.second_is_leaf;
    const AtPoints leaf = everywhere(values_[2 * number + side]);
    HB_EACH_LANE store(cell(level + 1, side), lane, leaf);
  }

  HB_PORTABLE static AtPoints everywhere(float value) { return {{value, value, value, value}}; }

  template <bool kAboveLeaves>
  HB_PORTABLE void ascend(const ExplainedSplit& split, int32_t number) {
    const Trust trust = trust_at(split);
    const int32_t level = split.level;
    const int32_t own = cell(level, split.side);
    const int32_t player = trees_.player_of(split);
    const float share = split.share;
    const float first_leaf = kAboveLeaves ? values_[2 * number] : 0;
    const float second_leaf = kAboveLeaves ? values_[2 * number + 1] : 0;
    float derivatives[kPairs ? kPoints : 1][Tile::kLanes];
    HB_EACH_LANE {
      const AtPoints first = kAboveLeaves ? everywhere(first_leaf) : load(cell(level + 1, 0), lane);
      const AtPoints second =
          kAboveLeaves ? everywhere(second_leaf) : load(cell(level + 1, 1), lane);
      const AtPoints reach = load(own, lane);
      const float lean = tile_.lean(level, lane);
      AtPoints expected{};
      AtPoints by_lean{};
      for (int q = 0; q < kPoints; ++q) {
        const float gap = first.at[q] - second.at[q];
        expected.at[q] = second.at[q] + (share + trust.level.at[q] * lean) * gap;
        by_lean.at[q] = reach.at[q] * (gap * trust.slope.at[q]);
        if constexpr (kPairs) derivatives[q][lane] = by_lean.at[q] * lean;
      }
      float integral = by_lean.at[0];
      for (int q = 1; q < kPoints; ++q) integral += by_lean.at[q];
      store(own, lane, expected);
      tile_.add(player, lane, nearest_integer(integral * lean));
    }
    if constexpr (kPairs) {
      if (split.earlier_place < 0) --path_players_;
      for (int32_t index = 0; index < path_players_; ++index) {
        const PathPlayer other = tile_.path_player(index);
        if (other.player == player) {
          tile_.path_player(index).level = split.earlier_place >> 1;
          continue;
        }
        const int64_t pair = layout_.pair(player, other.player);
        HB_EACH_LANE {
          const AtPoints slope = load(slope_cell(other.level), lane);
          float integral = slope.at[0] * derivatives[0][lane];
          for (int q = 1; q < kPoints; ++q) integral += slope.at[q] * derivatives[q][lane];
          tile_.add(pair, lane, nearest_integer(integral));
        }
      }
    }
  }

  const ExplainedSplit* splits_;
  const float* values_;
  ExplainedTrees trees_;
  int32_t count_;
  SumLayout layout_;
  PointBatch points_;
  Tile tile_;
  int32_t path_players_ = 0;
};

template <bool kPairs, class Tile>
HB_PORTABLE void walk_by_cover(const ExplainPass& pass, const Walk& walk, const Tile& tile) {
  for (int32_t batch = 0; batch < walk.batches; ++batch) {
    const PointBatch& points = pass.trees.batches[walk.first_batch + batch];
    if constexpr (Tile::kPointsInVector) {
      CoverWalk<PointBatch::kMost, kPairs, Tile>(pass, walk, points, tile).run();
    } else if (points.count == 2) {
      CoverWalk<2, kPairs, Tile>(pass, walk, points, tile).run();
    } else if (points.count == 3) {
      CoverWalk<3, kPairs, Tile>(pass, walk, points, tile).run();
    } else {
      CoverWalk<4, kPairs, Tile>(pass, walk, points, tile).run();
    }
  }
}

}  // namespace hornbeam

#undef HB_EACH_LANE
