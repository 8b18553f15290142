#pragma once

#include <memory>
#include <span>
#include <vector>

#include "data/block_file.h"
#include "data/table.h"

// Pages of binned or raw rows in a BlockFile.
namespace hornbeam {

// Binned rows have a Block for each column block, and then their row starts and cells if any
// column is sparse. Raw rows have one block of planes, or their row starts, columns and values:
// those of sparse data always, and those of dense data where that is smaller.
struct StoredPage {
  int64_t rows = 0;
  int64_t entries = 0;  // of the sparse part
  std::vector<Block> blocks;

  int64_t bytes() const;
};

// Appends `rows` rows of a page that lies in `memory`, from its row `first` on.
StoredPage store_codes(BlockFile& file, const Binning& binning, Memory& memory,
                       const PageView& page, int64_t first, int64_t rows);

// Appends dense rows, whose planes lie in `memory` and hold NaN where a value is missing.
StoredPage store_planes(BlockFile& file, Memory& memory, const float* planes, int64_t rows,
                        int32_t columns);

// These map pages under the current Budget. They throw a FileError unless the blocks have the sizes
// and places that the pages need, but do not look at what the blocks hold.
BinnedMatrix map_codes(const std::shared_ptr<const BlockFile>& file,
                       std::shared_ptr<const Binning> binning, std::span<const StoredPage> pages);
Table map_values(const std::shared_ptr<const BlockFile>& file, const Schema& schema, bool sparse,
                 std::span<const StoredPage> pages);

// Load every page, and throw an InputError for anything in it that a kernel could not rely on.
void check_contents(const BinnedMatrix& matrix);
void check_contents(const Table& table);

}  // namespace hornbeam
