#pragma once

#include <vector>

#include "backend/cpu/code_target.h"
#include "backend/cpu/edge_search.h"
#include "backend/cpu/tile_reader.h"
#include "data/binning.h"

namespace hornbeam::cpu {

// Bins the rows from `begin` to `end` of a dense batch, a tile of one column at a time.
class DenseBinner {
 public:
  // Borrows the binning.
  DenseBinner(const Machine& machine, const Binning& binning);

  // Writes how many sparse cells each row has, from counts[0] on.
  void count_cells(TileReader reader, int64_t begin, int64_t end, int64_t* counts) const;

  void bin(TileReader reader, int64_t begin, int64_t end, const CodeTarget& target) const;

 private:
  void find_codes(int64_t position, const float* values, int32_t* codes) const;
  void bin_block(TileReader& reader, const ColumnBlock& block, int count, uint8_t* rows) const;
  void append_cells(TileReader& reader, int count, int64_t* next_cells, uint32_t* cells) const;

  Simd simd_;
  const Binning& binning_;
  std::vector<int32_t> columns_;      // the dense ones, then the sparse ones
  std::vector<EdgeSearch> searches_;  // by position in columns_; unused if categorical
};

}  // namespace hornbeam::cpu
