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

struct BlockJob {
  Simd simd;
  std::span<LaneSums> lanes;  // ascending
  ByteRows block;
  FixedGradients gradients;
};

// A tile's rows, side by side.
struct GatheredTile {
  // The padding keeps the arrays' equal positions in different cache sets.
  using Words = std::array<uint64_t, RowTile::kRows + 17>;

  alignas(64) std::array<Words, kColumnBlockBytes / sizeof(uint64_t)> codes;
  Words pairs;  // the bits of a GradientPair, and then of a PackedPair
  size_t count;
};

// The histograms of one block of bytes or shorts with narrow gradients, which is where training
// spends most of its time. A tile's scattered rows are first gathered. It is then summed in passes
// over one word of codes each, whose packed sums fit the first-level cache. Each pass also gathers
// a share of the next tile, so that waiting for memory overlaps with adding. Rows of up to two
// words are not gathered, but summed where they lie in a single pass.
template <class Code>
class PackedHistogram {
 public:
  void start(const BlockJob& job);
  void add(RowTile tile);
  void finish();

 private:
  size_t keep_present_rows(const GatheredTile& tile, size_t word, uint64_t mask);
  void make_room(size_t rows);

  // Calls move(simd, a lane's packed sums, its cells, whether to replace them) for each lane.
  template <class Move>
  void move_sums(Move move);

  BlockJob job_{};
  bool in_place_ = false;
  std::array<GatheredTile, 2> tiles_{};
  size_t waiting_ = 0;  // the tile that is gathered but not yet summed
  GatheredTile::Words present_codes_{};
  GatheredTile::Words present_pairs_{};
  PackedRoom room_;
  size_t table_stride_ = 0;
  Buffer<PackedPair> table_;  // all zero between jobs
};

}  // namespace hornbeam::cpu
