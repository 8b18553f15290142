#pragma once

#include "backend/cpu/predict/sliced_forest.h"
#include "backend/cpu/predict/tile.h"

namespace hornbeam::cpu::scoring {

// One thread's share of a pass through a sliced forest.
class SlicedPass {
 public:
  SlicedPass(Simd simd, const ForestPass& pass, const SlicedForest& sliced,
             const TileSource& source);

  // At most tile_rows(simd) rows.
  void run(int64_t first_row, int32_t rows);

 private:
  bool has_table(const SlicedTree& tree) const;
  size_t count_together(std::span<const SlicedTree> trees) const;
  void add_from_tables(std::span<const SlicedTree> trees);
  void record_from_leaves(std::span<const SlicedTree> trees);

  Simd simd_;
  const ForestPass& pass_;
  ForestView forest_;
  const SlicedForest& sliced_;
  Tile tile_;
  Scratch<uint32_t> slices_;
  Scratch<uint32_t> paths_;
  Scratch<int32_t> leaves_;
  Scratch<float> sums_;
};

// Writes the slice of each of the stage's tests to `slices`. The tile's capacity is
// tile_rows(simd).
void slice_tests(Simd simd, const Stage& stage, const Tile& tile, uint32_t* slices);

}  // namespace hornbeam::cpu::scoring
