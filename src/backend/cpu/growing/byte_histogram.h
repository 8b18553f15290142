#pragma once

#include <array>
#include <span>

#include "backend/cpu/growing/fixed_gradients.h"
#include "backend/cpu/growing/page_lanes.h"
#include "backend/cpu/simd.h"

namespace hornbeam::cpu {

// Some of a node's rows. kLookAhead more numbers may be read after them, to prefetch for.
struct RowTile {
  static constexpr size_t kRows = PackedPair::kMostTerms / 4;
  static constexpr size_t kLookAhead = 48;

  const uint32_t* rows;
  size_t count;
};

// Where one lane or dense column of a block is summed.
struct LaneSums {
  size_t byte;  // within a row of the block
  int32_t codes;
  bool replace;  // or else add to the cells
  GradientSum* cells;
};

// The histograms of one block of lanes with narrow gradients, which is where training spends most
// of its time. A tile's scattered rows are first gathered side by side. It is then summed in passes
// of eight lanes, whose packed sums fit the first-level cache. Each pass also gathers a share of
// the next tile, so that waiting for memory overlaps with adding. Rows of up to 16 lanes are not
// gathered, but summed where they lie in a single pass.
class ByteHistogram {
 public:
  struct Job {
    Simd simd;
    std::span<LaneSums> lanes;  // ascending
    ByteRows block;
    FixedGradients gradients;
  };

  static constexpr size_t kPassLanes = sizeof(uint64_t);

  struct Gathered {
    // The padding keeps the arrays' equal positions in different cache sets.
    using Words = std::array<uint64_t, RowTile::kRows + 17>;

    alignas(64) std::array<Words, kColumnBlockBytes / kPassLanes> codes;
    Words pairs;  // the bits of a GradientPair, and then of a PackedPair
    size_t count;
  };

  // A cache line more than a lane needs, so that equal codes fall into different cache sets.
  static constexpr size_t kTableStride = kByteCodes + 8;

  void start(const Job& job);
  void add(RowTile tile);
  void finish();

 private:
  size_t keep_present_rows(const Gathered& tile, size_t word, uint64_t mask);
  void make_room(size_t rows);
  void empty_table();

  Job job_{};
  bool in_place_ = false;
  std::array<Gathered, 2> tiles_{};
  size_t waiting_ = 0;  // the tile that is gathered but not yet summed
  Gathered::Words present_codes_{};
  Gathered::Words present_pairs_{};
  int64_t rows_in_table_ = 0;
  alignas(64) std::array<PackedPair, kColumnBlockBytes * kTableStride> table_{};
};

}  // namespace hornbeam::cpu
