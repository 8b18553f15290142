#pragma once

#include <array>
#include <span>

#include "backend/cpu/fixed_gradients.h"
#include "backend/cpu/simd.h"
#include "data/binned_views.h"

namespace hornbeam::cpu {

// Some of a node's rows. kLookAhead more numbers may be read after them, to prefetch for.
struct RowTile {
  static constexpr size_t kRows = PackedPair::kMostTerms / 4;
  static constexpr size_t kLookAhead = 16;

  const uint32_t* rows;
  size_t count;
};

// The histograms of one group of byte columns with narrow gradients, which is where training spends
// most of its time. A tile's scattered rows are first gathered side by side. It is then summed in
// passes of a few columns, whose packed sums fit the first-level cache. Each pass also gathers a
// share of the next tile, so that waiting for memory overlaps with adding.
class ByteHistogram {
 public:
  struct Job {
    Simd simd;
    std::span<const BinnedColumn> columns;
    PageView page;
    const PackedPair* gradients;
    GradientSum* sums;  // from `first_cell` on
    int32_t first_cell;
    bool replace;  // or else add to them
  };

  struct Gathered {
    alignas(64) std::array<std::array<uint8_t, kGroupBytes>, RowTile::kRows> codes;
    alignas(64) std::array<PackedPair, RowTile::kRows> pairs;
    size_t count;
  };

  // A cache line more than a column needs, so that equal codes fall into different cache sets.
  static constexpr size_t kTableStride = kByteCodes + 8;

  void start(const Job& job) { job_ = job; }
  void add(RowTile tile);
  void finish();

 private:
  void empty_table();

  Job job_{};
  std::array<Gathered, 2> tiles_{};
  size_t waiting_ = 0;  // the tile that is gathered but not yet summed
  int64_t rows_in_table_ = 0;
  alignas(64) std::array<PackedPair, kGroupBytes * kTableStride> table_{};
};

}  // namespace hornbeam::cpu
