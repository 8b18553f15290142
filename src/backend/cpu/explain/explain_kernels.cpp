#include "backend/cpu/explain/explain_kernels.h"

#include <algorithm>
#include <array>
#include <functional>
#include <mutex>
#include <utility>

#include "backend/cpu/cpu_arrays.h"
#include "backend/cpu/explain/background_tables.h"
#include "backend/cpu/explain/lane_routing.h"
#include "backend/cpu/machine.h"
#include "compute/explain/row_walks.h"

namespace hornbeam::cpu {
namespace {

struct OneCore {
  using Held = std::reference_wrapper<const ExplainedSplit>;
  static constexpr bool kPointsInVector = true;

  static void add(int64_t* sum, int64_t units) { *sum += units; }
};

// A number for each row of a tile.
struct alignas(64) LaneNumbers {
  float of[kExplainedLanes];
};

// The tile of a CoverWalk whose loops run across the rows.
struct RowsInLanes {
  using Held = OneCore::Held;
  static constexpr bool kPointsInVector = false;
  static constexpr int kLanes = kExplainedLanes;

  const float* values;
  int64_t* sums;
  LaneNumbers* cells;
  LaneNumbers* leans;
  PathPlayer* path;

  void add(int64_t index, int lane, int64_t units) const { sums[index * kLanes + lane] += units; }
  float& lean(int64_t level, int lane) const { return leans[level].of[lane]; }
  PathPlayer& path_player(int64_t index) const { return path[index]; }

  void set_leans(int64_t level, const PackedNode& test, const uint32_t* category_words,
                 float if_left, float if_right) const {
    route_lanes(test, values + int64_t{test.column} * kLanes, category_words,
                [&](int lane, bool right) { lean(level, lane) = right ? if_right : if_left; });
  }

  template <int kPoints>
  AtPoints load(int64_t cell, int lane) const {
    AtPoints numbers{};
    for (int q = 0; q < kPoints; ++q) numbers.at[q] = cells[cell * kPoints + q].of[lane];
    return numbers;
  }

  template <int kPoints>
  void store(int64_t cell, int lane, const AtPoints& numbers) const {
    for (int q = 0; q < kPoints; ++q) cells[cell * kPoints + q].of[lane] = numbers.at[q];
  }
};

// Runs walks for one tile at a time on one thread.
class TileWalker {
 public:
  void run(Simd simd, const ExplainPass& pass, std::span<const Walk> walks, int64_t first_row,
           int64_t* sums) {
    const int32_t levels = std::ranges::max(walks, {}, &Walk::levels).levels;
    const float* values = pass.values.of(first_row);
    if (pass.attribution == Attribution::kByCover && pass.values.lanes > 1) {
      const int64_t cells =
          int64_t{levels} * cells_per_level(pass.layout.pairs) * PointBatch::kMost;
      numbers_.resize(cells + levels);
      path_.resize(levels);
      const RowsInLanes tile{values, sums, numbers_.data(), numbers_.data() + cells, path_.data()};
      return (pass.layout.pairs ? walk_lanes<true> : walk_lanes<false>)(simd, pass, walks, tile);
    }
    if (pass.attribution == Attribution::kAlongPath && pass.values.lanes > 1) {
      for (const Walk& walk : walks) walk_paths(pass, walk, values, sums);
      return;
    }
    scratch_.resize(ceil_div<int64_t>(row_scratch_bytes(pass, levels), sizeof(AtPoints)));
    const int64_t rows = lesser(pass.values.lanes, pass.rows - first_row);
    with_walk_kind(pass, [&]<Attribution kAttribution, bool kPairs>() {
      for (const Walk& walk : walks) {
        for (int64_t lane = 0; lane < rows; ++lane) {
          const OneRow<OneCore> row(pass, values + lane, sums + lane, scratch_.data(), levels, 0,
                                    1);
          walk_row<kAttribution, kPairs>(pass, walk, row);
        }
      }
    });
  }

  // Zeros, for a thread that shares its tile with others.
  std::vector<int64_t>& own_sums(int64_t count) {
    own_sums_.assign(count, 0);
    return own_sums_;
  }

 private:
  template <bool kPairs>
  static void walk_lanes(Simd simd, const ExplainPass& pass, std::span<const Walk> walks,
                         const RowsInLanes& tile) {
    with_simd(simd, [&](auto) {
      for (const Walk& walk : walks) walk_by_cover<kPairs>(pass, walk, tile);
    });
  }

  static void walk_paths(const ExplainPass& pass, const Walk& walk, const float* values,
                         int64_t* sums) {
    std::array<PathWalker, kExplainedLanes> walkers;
    walkers.fill({0, nearest_integer(walk.mean)});
    for (bool moved = true; std::exchange(moved, false);) {
      for (int lane = 0; lane < kExplainedLanes; ++lane) {
        if (walkers[lane].number < 0) continue;
        walkers[lane].step(
            pass, walk, [&](int64_t column) { return values[column * kExplainedLanes + lane]; },
            [&](int64_t player, int64_t units) { sums[player * kExplainedLanes + lane] += units; });
        moved |= walkers[lane].number >= 0;
      }
    }
  }

  std::vector<LaneNumbers> numbers_;
  std::vector<PathPlayer> path_;
  std::vector<AtPoints> scratch_;
  std::vector<int64_t> own_sums_;
};

class CpuExplainKernels final : public ExplainKernels {
 public:
  explicit CpuExplainKernels(const Machine& machine) : machine_(machine), arrays_(machine) {}

  Memory& memory() const override { return host_memory(); }
  Arrays& arrays() override { return arrays_; }

  RunSize best_run_size() const override {
    const int64_t threads = machine_.threads.count();
    return {greater<int64_t>(8192, 16 * kExplainedLanes * threads), (32 + 4 * threads) << 20};
  }

  void read(const TileWriter& writer, const Batch& batch) override {
    if (batch.sparse) return read_rows(writer, batch.rows, *batch.sparse);
    read_rows(writer, batch.rows, batch.columns.data());
  }

  void read(const TileWriter& writer, const BinnedMatrix& matrix, const Page& page,
            const PageParts& /*parts*/, int64_t first_row, int64_t rows) override {
    read_rows(writer, rows, TileWriter::PageRows{page.view(), matrix.binning->view(), first_row});
  }

  void add(const ExplainPass& pass, std::span<const Walk> walks) override {
    if (pass.attribution != Attribution::kByBackground) return add_by_tiles(pass, walks);
    const std::vector<Walk> others = add_by_background_tables(machine_, pass, walks);
    if (!others.empty()) add_by_tiles(pass, others);
  }

  void write(const ResultWriter& writer, int64_t rows) override {
    for_each_row(rows, writer.layout.count(), [&](int64_t row) {
      for (int64_t used = 0; used <= writer.used_count; ++used) writer.write(row, used);
    });
  }

 private:
  template <class Use>
  void for_each_row(int64_t rows, int64_t width, const Use& use) const {
    const int64_t grain = kExplainedLanes * (1 + 512 / (width + 1));
    machine_.threads.run_ranges(rows, grain, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) use(row);
    });
  }

  template <class Source>
  void read_rows(const TileWriter& writer, int64_t rows, const Source& source) const {
    for_each_row(rows, writer.wanted_count, [&](int64_t row) { writer.write(row, source); });
  }

  // The walks are cut into shares if there are too few tiles for the threads, or if a tile would
  // keep an interrupt waiting.
  std::vector<std::span<const Walk>> shares_of(const ExplainPass& pass, std::span<const Walk> walks,
                                               int64_t tiles) const {
    constexpr int64_t kLeastEffort = 1 << 11;
    constexpr int64_t kMostEffort = 1 << 22;
    const int64_t threads = machine_.threads.count();
    int64_t total = 0;
    for (const Walk& walk : walks) total += effort_of(pass, walk);
    const int64_t wanted = threads == 1 ? 1 : ceil_div(8 * threads, tiles);
    const int64_t effort = greater(lesser(ceil_div(total, wanted), kMostEffort),
                                   kLeastEffort + 2 * pass.layout.count());
    std::vector<std::span<const Walk>> shares;
    while (!walks.empty()) {
      size_t count = 0;
      for (int64_t taken = 0; count < walks.size() && taken < effort; ++count) {
        taken += effort_of(pass, walks[count]);
      }
      shares.push_back(walks.first(count));
      walks = walks.subspan(count);
    }
    return shares;
  }

  void add_by_tiles(const ExplainPass& pass, std::span<const Walk> walks) {
    const int64_t lanes = pass.values.lanes;
    const int64_t tiles = ceil_div(pass.rows, lanes);
    const std::vector<std::span<const Walk>> shares = shares_of(pass, walks, tiles);
    walkers_.resize(machine_.threads.count());
    std::mutex adding;
    machine_.threads.run(tiles * std::ssize(shares), [&](int64_t task, int worker) {
      const int64_t first_row = task % tiles * lanes;
      int64_t* const sums = pass.sums.of(first_row);
      TileWalker& walker = walkers_[worker];
      if (shares.size() == 1) return walker.run(machine_.simd, pass, walks, first_row, sums);
      std::vector<int64_t>& own = walker.own_sums(lanes * pass.sums.width);
      walker.run(machine_.simd, pass, shares[task / tiles], first_row, own.data());
      const std::lock_guard lock(adding);
      std::transform(own.begin(), own.end(), sums, sums, std::plus());
    });
  }

  Machine machine_;
  CpuArrays arrays_;
  std::vector<TileWalker> walkers_;
};

}  // namespace

std::unique_ptr<ExplainKernels> make_explain_kernels(int threads, Simd simd) {
  return std::make_unique<CpuExplainKernels>(Machine{Threads(threads), simd});
}

}  // namespace hornbeam::cpu
