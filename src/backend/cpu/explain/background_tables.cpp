// All that matters about a row at a leaf is its misses: a bit for each column on the path, set if
// the row goes astray at a split on it. Two rows' mixtures reach the leaf only if they share no
// miss, and then the columns that the background row misses must come from the row, and the other
// way round. So background rows are counted by their misses, and rows with equal misses share the
// sum over them.
#include "backend/cpu/explain/background_tables.h"

#include <array>
#include <bit>
#include <mutex>

#include "backend/cpu/explain/lane_routing.h"
#include "math/kernel_list.h"

namespace hornbeam::cpu {
namespace {

constexpr int kTabledPlayers = 8;
constexpr int kMissPatterns = 1 << kTabledPlayers;
constexpr int kTabledLevels = 32;

// A number for each column on a path, in the order in which they appear.
struct alignas(64) PlayerSums {
  int64_t of[kTabledPlayers];
};

// The same numbers as a few registers.
template <Simd kLevel>
struct Parts {
  using Part __attribute__((may_alias)) = typename VectorOf<int64_t, kLevel>::Type;
  static constexpr int kCount = sizeof(PlayerSums) / sizeof(Part);

  static Part* of(PlayerSums& sums) { return reinterpret_cast<Part*>(&sums); }
  static const Part* of(const PlayerSums& sums) { return reinterpret_cast<const Part*>(&sums); }
};

// All ones for the players in each pattern.
const std::array<PlayerSums, kMissPatterns> kPlayerMasks = [] {
  std::array<PlayerSums, kMissPatterns> masks{};
  for (int pattern = 0; pattern < kMissPatterns; ++pattern) {
    for (int player = 0; player < kTabledPlayers; ++player) {
      masks[pattern].of[player] = -((pattern >> player) & 1);
    }
  }
  return masks;
}();

bool tables_pay(const ExplainPass& pass, const Walk& walk) {
  if (pass.layout.pairs || walk.players > kTabledPlayers || walk.levels > kTabledLevels ||
      pass.values.lanes != kExplainedLanes) {
    return false;
  }
  const int64_t patterns = int64_t{1} << walk.players;
  const int64_t per_leaf = 200 + 2 * (pass.rows + pass.background_rows) +
                           lesser(pass.rows, patterns) * lesser(pass.background_rows, patterns) / 4;
  return per_leaf * walk.splits < 16 * walk.levels * pass.rows * pass.background_rows;
}

// The misses of some rows below each place of the current path.
class Misses {
 public:
  Misses(Tiled<const float> values, int64_t rows)
      : values_(values), rows_(rows), padded_(ceil_div<int64_t>(rows, kLanes) * kLanes) {}

  void prepare(int32_t levels) { patterns_.resize(padded_ * (2 * levels + 2)); }

  // The root is at place 0, and has none.
  std::span<const uint8_t> at(int32_t place) const {
    return {patterns_.data() + place * padded_, static_cast<size_t>(rows_)};
  }

  void pass_through(const ExplainedSplit& split, int player, const uint32_t* category_words) {
    const PackedNode test = split.test();
    const uint8_t* above = at(2 * split.level + split.side).data();
    uint8_t* first = patterns_.data() + (2 * split.level + 2) * padded_;
    uint8_t* left = split.first_is_left != 0 ? first : first + padded_;
    uint8_t* right = split.first_is_left != 0 ? first + padded_ : first;
    const auto bit = static_cast<uint8_t>(1 << player);
    for (int64_t row = 0, end = padded_; row < end; row += kLanes) {
      const float* values = values_.data + row * values_.width + int64_t{test.column} * kLanes;
      std::array<uint8_t, kLanes> sides{};
      route_lanes(test, values, category_words, [&](int i, bool goes) { sides[i] = goes; });
      HB_INDEPENDENT_LOOP
      for (int i = 0; i < kLanes; ++i) {
        left[row + i] = above[row + i] | (bit & -sides[i]);
        right[row + i] = above[row + i] | (bit & ~-sides[i]);
      }
    }
  }

 private:
  static constexpr int kLanes = kExplainedLanes;

  Tiled<const float> values_;
  int64_t rows_;
  int64_t padded_;
  std::vector<uint8_t> patterns_;
};

// Threads work on different trees, and lock a player's sums while they add to them.
using SumLocks = std::array<std::mutex, 64>;

class TableWalker {
 public:
  TableWalker(const ExplainPass& pass, SumLocks& locks)
      : pass_(pass),
        locks_(locks),
        rows_(pass.values, pass.rows),
        background_(pass.background, pass.background_rows) {}

  template <Simd kLevel>
  void run(const Walk& walk) {
    rows_.prepare(walk.levels);
    background_.prepare(walk.levels);
    open_sums_.resize(pass_.rows);
    const ExplainedSplit* splits = pass_.trees.splits + walk.first_split;
    std::array<int, kTabledLevels> player_at{};
    int players = 0;
    int64_t bias = 0;
    for (int32_t number = 0; number < walk.splits; ++number) {
      const ExplainedSplit* split = splits + number;
      const int32_t level = split->level;
      player_at[level] = split->earlier_place < 0 ? players++ : player_at[split->earlier_place / 2];
      rows_.pass_through(*split, player_at[level], pass_.trees.category_words);
      background_.pass_through(*split, player_at[level], pass_.trees.category_words);
      for (int32_t side = 0; side < 2; ++side) {
        if (split->child(number, side) >= 0) continue;
        bias += add_leaf<kLevel>(pass_.trees.values[walk.first_value + 2 * number + side],
                                 2 * level + 2 + side, players);
      }
      for (int32_t open = level; open >= static_cast<int32_t>(splits[number + 1].level); --open) {
        if (split->earlier_place < 0) close_player(--players, pass_.trees.player_of(*split));
        if (open > 0) split = splits + split->parent;
      }
    }
    add_to_sum(pass_.layout.bias(), [&](int64_t) { return bias; });
  }

 private:
  struct Terms {
    int64_t paid;
    int64_t taken;
  };

  // Returns what the leaf adds to the bias.
  template <Simd kLevel>
  int64_t add_leaf(float value, int32_t place, int players) {
    const int patterns = 1 << players;
    std::fill_n(counts_.begin(), patterns, 0);
    for (const uint8_t misses : background_.at(place)) ++counts_[misses];
    int met = 0;
    for (int misses = 0; misses < patterns; ++misses) {
      met_[met] = static_cast<uint8_t>(misses);
      met += static_cast<int>(counts_[misses] > 0);
    }
    met_count_ = met;
    for (int own = 0; own <= players; ++own) {
      for (int other = 0; own + other <= players; ++other) {
        terms_[other][own] = {pass_.weights.term(value, own, other),
                              pass_.weights.term(value, other, own)};
      }
    }
    const std::span<const uint8_t> rows = rows_.at(place);
    std::array<bool, kMissPatterns> wanted{};
    const bool wants_all = std::ssize(rows) > 16 * patterns;
    for (const uint8_t misses : rows.first(wants_all ? 0 : rows.size())) wanted[misses] = true;
    for (int misses = 0; misses < patterns; ++misses) {
      if (wants_all || wanted[misses]) fill_entry<kLevel>(misses, patterns - 1 - misses);
    }
    PlayerSums* sums = open_sums_.data();
    for (const uint8_t misses : rows) {
      for (int part = 0; part < Parts<kLevel>::kCount; ++part) {
        Parts<kLevel>::of(*sums)[part] += Parts<kLevel>::of(table_[misses])[part];
      }
      ++sums;
    }
    return counts_[0] * terms_[0][0].paid;
  }

  template <Simd kLevel>
  void fill_entry(int misses, int hits) {
    using Registers = Parts<kLevel>;
    const auto& terms = terms_[std::popcount<unsigned>(misses)];
    typename Registers::Part paid[Registers::kCount] = {};
    int64_t taken = 0;
    const auto add = [&](int theirs) {
      const Terms& term = terms[std::popcount<unsigned>(theirs)];
      for (int part = 0; part < Registers::kCount; ++part) {
        paid[part] += Registers::of(kPlayerMasks[theirs])[part] & (counts_[theirs] * term.paid);
      }
      taken += counts_[theirs] * term.taken;
    };
    if (1 << std::popcount<unsigned>(hits) < met_count_) {
      add(0);
      for (int theirs = hits; theirs != 0; theirs = (theirs - 1) & hits) add(theirs);
    } else {
      for (int index = 0; index < met_count_; ++index) {
        if ((met_[index] & misses) == 0) add(met_[index]);
      }
    }
    for (int part = 0; part < Registers::kCount; ++part) {
      Registers::of(table_[misses])[part] =
          paid[part] - (Registers::of(kPlayerMasks[misses])[part] & taken);
    }
  }

  void close_player(int player, int32_t index) {
    PlayerSums* sums = open_sums_.data();
    add_to_sum(index, [&](int64_t row) {
      const int64_t units = sums[row].of[player];
      sums[row].of[player] = 0;
      return units;
    });
  }

  template <class Units>
  void add_to_sum(int64_t index, const Units& units_of) {
    const std::lock_guard lock(locks_[index % locks_.size()]);
    for (int64_t first = 0, rows = pass_.rows; first < rows; first += kExplainedLanes) {
      int64_t* sums = pass_.sums.data + first * pass_.sums.width + index * kExplainedLanes;
      const int64_t lanes = lesser<int64_t>(kExplainedLanes, rows - first);
      for (int64_t lane = 0; lane < lanes; ++lane) sums[lane] += units_of(first + lane);
    }
  }

  const ExplainPass& pass_;
  SumLocks& locks_;
  Misses rows_;
  Misses background_;
  std::vector<PlayerSums> open_sums_;  // by row, for the columns on the current path

  // These describe the current leaf.
  std::array<int64_t, kMissPatterns> counts_{};
  std::array<uint8_t, kMissPatterns + 1> met_{};  // the patterns that have a count
  int met_count_ = 0;
  std::array<std::array<Terms, kTabledPlayers + 1>, kTabledPlayers + 1> terms_{};
  std::array<PlayerSums, kMissPatterns> table_{};
};

}  // namespace

std::vector<Walk> add_by_background_tables(const Machine& machine, const ExplainPass& pass,
                                           std::span<const Walk> walks) {
  std::vector<Walk> tabled;
  std::vector<Walk> others;
  for (const Walk& walk : walks) (tables_pay(pass, walk) ? tabled : others).push_back(walk);
  SumLocks locks;
  std::vector<std::unique_ptr<TableWalker>> walkers(machine.threads.count());
  machine.threads.run(std::ssize(tabled), [&](int64_t index, int worker) {
    if (!walkers[worker]) walkers[worker] = std::make_unique<TableWalker>(pass, locks);
    with_simd(machine.simd,
              [&]<Simd kLevel>(SimdTag<kLevel>) { walkers[worker]->run<kLevel>(tabled[index]); });
  });
  return others;
}

}  // namespace hornbeam::cpu
