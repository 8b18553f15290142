#pragma once

#include "math/fixed_point.h"
#include "math/routing.h"

// Trees as the explanations read them, on either device.
//
// walk:  one tree's share in one output. A tree with vector leaves has several.
// player: what is present or absent as a whole, and gets credit: a used column along with those
//        derived from it alone, or all derived columns that have the same several sources.
// side:  0 for a split's child of lesser cover, 1 for the other.
// edge:  2 * a split's number within its tree + a side.
// place: 2 * a split's level + a side.
// unit:  what 1 stands for in the sums of an output. Values are stored in units, and each term is
//        rounded to a whole number of them, so that the order of addition cannot matter.
namespace hornbeam {

// A tree's splits lie in depth-first order, side 0 first.
struct alignas(16) ExplainedSplit {
  float threshold;  // as in PackedNode
  int32_t column;   // its index in a packed row: see ColumnsInUse
  float share;      // of side 0 in the cover: above 0, and at most a half
  int32_t parent;
  int32_t second_child;  // if that is a split

  // The last edge above of the same player, and the product of the shares of all such edges.
  int32_t earlier_place;  // -1 if there is none
  float earlier_share;

  uint32_t level : 26;
  uint32_t side : 1;
  uint32_t first_is_leaf : 1;
  uint32_t second_is_leaf : 1;
  uint32_t first_is_left : 1;
  uint32_t missing_right : 1;
  uint32_t categorical : 1;

  static constexpr int32_t kMostLevels = 1 << 20;

  HB_PORTABLE PackedNode test() const {
    return {threshold, 0, column, missing_right != 0, categorical != 0};
  }

  HB_PORTABLE int32_t side_of(float value, const uint32_t* category_words) const {
    const bool right = categorical != 0 ? test().goes_right(value, category_words)
                                        : test().goes_right_of_threshold(value);
    return static_cast<int32_t>(right) ^ first_is_left ^ 1;
  }

  // The product of the shares of this player's edges, down to that side.
  HB_PORTABLE float share_through(int32_t child_side) const {
    return earlier_share * (child_side == 0 ? share : 1.0F - share);
  }

  // For the split that has this number; -1 for a leaf.
  HB_PORTABLE int32_t child(int32_t number, int32_t child_side) const {
    if (child_side == 0) return first_is_leaf != 0 ? -1 : number + 1;
    return second_is_leaf != 0 ? -1 : second_child;
  }
};

// Some of the points of a Gauss-Legendre rule on [0, 1].
struct PointBatch {
  static constexpr int kMost = 4;

  float at[kMost];
  float weight[kMost];
  float astray_slope[kMost];  // -1 / (1 - at)
  int32_t count;              // at least 2; the other points have no weight
};

struct Walk {
  int64_t first_split;
  int64_t first_value;  // of one for each edge: the leaf's value, or the mean of the leaves below
  double mean;
  int32_t splits;
  int32_t levels;
  int32_t players;  // the most on one path
  int32_t first_batch;
  int32_t batches;
  int32_t tree;
};

struct ExplainedTrees {
  const Walk* walks;
  const ExplainedSplit* splits;  // a root follows every tree, even the last
  const float* values;
  const uint32_t* category_words;
  const PointBatch* batches;
  const int32_t* derived_players;  // for each index of a packed row from `columns` on
  int32_t columns;

  HB_PORTABLE int32_t player_of(const ExplainedSplit& split) const {
    return split.column < columns ? split.column : derived_players[split.column - columns];
  }
};

// Rows of `width` values, stored in tiles of `lanes` rows. A tile holds the first value of each of
// its rows, then the second value of each, and so on.
template <class T>
struct Tiled {
  T* data;
  int64_t width;
  int64_t lanes;

  // The row's first value. The next is `lanes` further on.
  HB_PORTABLE T* of(int64_t row) const { return data + row / lanes * lanes * width + row % lanes; }
};

// The lanes that kernels are fast with. They also take a single one.
constexpr int kExplainedLanes = 32;

// Where each of a row's sums lies. There is one for each player, one for the bias, and for
// interactions one for each pair of players. The used columns are the first players.
struct SumLayout {
  int64_t players;
  bool pairs;

  HB_PORTABLE int64_t bias() const { return players; }
  HB_PORTABLE int64_t count() const { return pairs ? pair(0, players) : players + 1; }
  HB_PORTABLE int64_t pair(int64_t one, int64_t other) const {
    const int64_t high = greater(one, other);
    return players + 1 + (high * (high - 1) >> 1) + lesser(one, other);
  }
};

// What a leaf contributes to a column when the leaf is reached exactly if `own` columns, that one
// among them, all come from one row and `other` columns all come from another: Shapley's weight
// (own - 1)! other! / (own + other)!. All are scaled by the same power of two, which is also the
// entry for an `own` of 0.
struct CoalitionWeights {
  // With more than this many on both sides, every term rounds to zero.
  static constexpr int32_t kMostOfFewer = 32;

  const double* table;

  HB_PORTABLE static int64_t position(int32_t own, int32_t other) {
    return (int64_t{greater(own, other)} * (kMostOfFewer + 1) + lesser(own, other)) * 2 +
           static_cast<int>(own > other);
  }

  HB_PORTABLE int64_t term(float value, int32_t own, int32_t other) const {
    if (lesser(own, other) > kMostOfFewer) return 0;
    return nearest_integer(value * table[position(own, other)]);
  }
};

enum class Attribution : uint8_t {
  kByCover,       // Shapley values, with absent columns averaged by the covers
  kByBackground,  // Shapley values, with absent columns taken from background rows
  kAlongPath,     // the change of the mean at each split that the row passes
};

// Adds what some walks of one output give to some rows' sums.
struct ExplainPass {
  Attribution attribution;
  ExplainedTrees trees;
  SumLayout layout;
  int64_t rows;
  Tiled<const float> values;
  Tiled<int64_t> sums;  // with as many lanes as the values

  int64_t background_rows = 0;
  Tiled<const float> background{};
  CoalitionWeights weights{};
};

}  // namespace hornbeam
