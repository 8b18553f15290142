#pragma once

#include "compute/explain/cover_walk.h"

// Every kind of walk for one row at a time: a GPU's thread, or the CPU's way with very few rows.
namespace hornbeam {

// A split at which the row and a background row part, on a player that is still undecided.
struct alignas(16) Fork {
  int64_t carried;
  int32_t player;
  int32_t pending_edge;  // the background row's; -1 once that is being followed
};

static_assert(sizeof(Fork) == sizeof(AtPoints));

// The scratch space that one row takes in trees of up to this many levels.
HB_PORTABLE int64_t row_scratch_bytes(const ExplainPass& pass, int64_t levels) {
  if (pass.attribution == Attribution::kAlongPath) return 0;
  if (pass.attribution == Attribution::kByBackground) return levels * int64_t{sizeof(Fork)};
  const int64_t cells = cells_per_level(pass.layout.pairs) * int64_t{sizeof(AtPoints)};
  return levels * (cells + 4 + (pass.layout.pairs ? int64_t{sizeof(PathPlayer)} : 0));
}

// A tile of one lane. The processor says how to add(address, units), and what suits it otherwise.
template <class Processor>
class OneRow {
 public:
  using Held = typename Processor::Held;
  static constexpr bool kPointsInVector = Processor::kPointsInVector;
  static constexpr int kLanes = 1;

  // `scratch` is interleaved among `sharers` rows, of which this is number `sharer`.
  HB_PORTABLE OneRow(const ExplainPass& pass, const float* values, int64_t* sums, AtPoints* scratch,
                     int32_t levels, int32_t sharer, int32_t sharers)
      : values_(values),
        sums_(sums),
        cells_(scratch + sharer),
        step_(static_cast<int32_t>(pass.values.lanes)),
        sharers_(sharers) {
    if (pass.attribution != Attribution::kByCover) return;
    auto* leans =
        reinterpret_cast<float*>(scratch + levels * cells_per_level(pass.layout.pairs) * sharers);
    leans_ = leans + sharer;
    if (pass.layout.pairs) path_ = reinterpret_cast<PathPlayer*>(leans + levels * sharers) + sharer;
  }

  HB_PORTABLE float value(int32_t column) const { return values_[int64_t{column} * step_]; }
  HB_PORTABLE void add(int64_t index, int /*lane*/, int64_t units) const {
    Processor::add(sums_ + index * step_, units);
  }

  template <int kPoints>
  HB_PORTABLE AtPoints load(int32_t cell, int /*lane*/) const {
    return cells_[cell * sharers_];
  }
  template <int kPoints>
  HB_PORTABLE void store(int32_t cell, int /*lane*/, const AtPoints& numbers) const {
    cells_[cell * sharers_] = numbers;
  }
  HB_PORTABLE float& lean(int32_t level, int /*lane*/) const { return leans_[level * sharers_]; }
  HB_PORTABLE void set_leans(int32_t level, const PackedNode& test, const uint32_t* category_words,
                             float if_left, float if_right) const {
    const float own = value(test.column);
    const bool right =
        test.categorical ? test.goes_right(own, category_words) : test.goes_right_of_threshold(own);
    const uint32_t change = bits_as<uint32_t>(if_left) ^ bits_as<uint32_t>(if_right);
    lean(level, 0) = bits_as<float>(bits_as<uint32_t>(if_left) ^ (change & -uint32_t{right}));
  }
  HB_PORTABLE PathPlayer& path_player(int32_t index) const { return path_[index * sharers_]; }
  HB_PORTABLE Fork& fork(int32_t number) const {
    return *reinterpret_cast<Fork*>(cells_ + number * sharers_);
  }

 private:
  const float* values_;
  int64_t* sums_;
  AtPoints* cells_;
  float* leans_ = nullptr;
  PathPlayer* path_ = nullptr;
  int32_t step_;
  int32_t sharers_;
};

// A row on its own way down a tree.
struct PathWalker {
  int32_t number;  // of its next split; -1 once it is at a leaf
  int64_t mean;    // of the leaves below that

  // Calls add(player, units). It has no branch by the side, so that several rows' steps overlap.
  template <class Value, class Add>
  HB_PORTABLE void step(const ExplainPass& pass, const Walk& walk, const Value& value,
                        const Add& add) {
    const ExplainedSplit& split = pass.trees.splits[walk.first_split + number];
    const int32_t side = split.side_of(value(split.column), pass.trees.category_words);
    const int64_t below = nearest_integer(pass.trees.values[walk.first_value + 2 * number + side]);
    add(pass.trees.player_of(split), below - mean);
    mean = below;
    number = (split.child(number, 0) & (side - 1)) | (split.child(number, 1) & -side);
  }
};

// The interactions that a leaf contributes when `own` of the forks follow the row.
template <class Row>
HB_PORTABLE void add_pairs_of_forks(const ExplainPass& pass, const Row& row, float value,
                                    int32_t forks, int32_t own) {
  const int32_t other = forks - own;
  const int64_t both_own = own > 1 ? pass.weights.term(value, own - 1, other) : 0;
  const int64_t both_other = other > 1 ? pass.weights.term(value, other - 1, own) : 0;
  const int64_t mixed = own > 0 && other > 0 ? -pass.weights.term(value, own, other - 1) : 0;
  for (int32_t later = 1; later < forks; ++later) {
    const Fork one = row.fork(later);
    const int64_t alike = one.pending_edge >= 0 ? both_own : both_other;
    for (int32_t earlier = 0; earlier < later; ++earlier) {
      const Fork another = row.fork(earlier);
      const bool are_alike = (one.pending_edge >= 0) == (another.pending_edge >= 0);
      row.add(pass.layout.pair(one.player, another.player), 0, are_alike ? alike : mixed);
    }
  }
}

// Visits the leaves that some mixture of the row and one background row reaches. Each adds one
// amount to the players of all forks that follow the row, and subtracts another from the rest, so a
// fork gets the difference of two running totals.
template <class Row>
HB_PORTABLE void walk_by_background(const ExplainPass& pass, const Walk& walk, const Row& row,
                                    const float* background) {
  const ExplainedSplit* splits = pass.trees.splits + walk.first_split;
  const uint32_t* words = pass.trees.category_words;
  int32_t forks = 0;
  int32_t own = 0;
  int64_t paid = 0;
  int64_t taken = 0;
  for (int32_t number = 0;;) {
    const typename Row::Held held = splits[number];
    const ExplainedSplit& split = held;
    int32_t side = split.side_of(row.value(split.column), words);
    if (side != split.side_of(background[split.column * pass.background.lanes], words)) {
      const int32_t player = pass.trees.player_of(split);
      int32_t found = split.earlier_place < 0 ? forks : 0;
      while (found < forks && row.fork(found).player != player) ++found;
      if (found == forks) {
        row.fork(forks++) = {-paid, player, 2 * number + 1 - side};
        ++own;
      } else if (row.fork(found).pending_edge < 0) {
        side = 1 - side;
      }
    }
    int32_t edge = 2 * number + side;
    for (number = split.child(number, side); number < 0;
         number = splits[edge >> 1].child(edge >> 1, edge & 1)) {
      const float value = pass.trees.values[walk.first_value + edge];
      const int64_t payment = pass.weights.term(value, own, forks - own);
      if (own == 0) row.add(pass.layout.bias(), 0, payment);
      paid += payment;
      if (forks > own) taken += pass.weights.term(value, forks - own, own);
      if (pass.layout.pairs) add_pairs_of_forks(pass, row, value, forks, own);
      for (; forks > 0 && row.fork(forks - 1).pending_edge < 0; --forks) {
        row.add(row.fork(forks - 1).player, 0, row.fork(forks - 1).carried - taken);
      }
      if (forks == 0) return;
      Fork& last = row.fork(forks - 1);
      last.carried += paid + taken;
      edge = last.pending_edge;
      last.pending_edge = -1;
      --own;
    }
  }
}

// For a walk that has splits.
template <Attribution kAttribution, bool kPairs, class Row>
HB_PORTABLE void walk_row(const ExplainPass& pass, const Walk& walk, const Row& row) {
  if constexpr (kAttribution == Attribution::kByCover) {
    walk_by_cover<kPairs>(pass, walk, row);
  } else if constexpr (kAttribution == Attribution::kAlongPath) {
    for (PathWalker walker{0, nearest_integer(walk.mean)}; walker.number >= 0;) {
      walker.step(
          pass, walk, [&](int32_t column) { return row.value(column); },
          [&](int32_t player, int64_t units) { row.add(player, 0, units); });
    }
  } else {
    for (int64_t first = 0; first < pass.background_rows; first += pass.background.lanes) {
      const float* tile = pass.background.data + first * pass.background.width;
      const int64_t lanes = lesser(pass.background.lanes, pass.background_rows - first);
      for (int64_t lane = 0; lane < lanes; ++lane) walk_by_background(pass, walk, row, tile + lane);
    }
  }
}

// Calls use.template operator()<kAttribution, kPairs>() with the arguments that the pass needs.
template <class Use>
void with_walk_kind(const ExplainPass& pass, const Use& use) {
  if (pass.attribution == Attribution::kAlongPath) {
    use.template operator()<Attribution::kAlongPath, false>();
  } else if (pass.attribution == Attribution::kByBackground) {
    use.template operator()<Attribution::kByBackground, false>();
  } else if (pass.layout.pairs) {
    use.template operator()<Attribution::kByCover, true>();
  } else {
    use.template operator()<Attribution::kByCover, false>();
  }
}

// About how many splits' worth of time a row spends in a walk, for dividing work.
inline int64_t effort_of(const ExplainPass& pass, const Walk& walk) {
  if (pass.attribution == Attribution::kAlongPath) return 4 * int64_t{walk.levels};
  const int64_t visits = pass.attribution == Attribution::kByCover
                             ? int64_t{walk.splits} * walk.batches
                             : 16 * pass.background_rows * walk.levels;
  return pass.layout.pairs ? visits * (1 + walk.players / 3) : visits;
}

}  // namespace hornbeam
