#pragma once

#include <vector>

#include "compute/backend.h"
#include "data/stored_page.h"
#include "ingest/row_source.h"

// Writing rows to a file, in pages whose size suits the current Budget whatever the batches are.
// At most two pages are in memory at a time. No page has more than `most_rows` rows.
namespace hornbeam {

// The source follows the binning's schema.
std::vector<StoredPage> store_binned(BlockFile& file, Backend& backend, const RowSource& source,
                                     const std::shared_ptr<const Binning>& binning,
                                     int64_t most_rows);

// The values as float32. `sparse` says whether the source's batches are.
std::vector<StoredPage> store_values(BlockFile& file, Backend& backend, const RowSource& source,
                                     bool sparse, int64_t most_rows);

// The matrix's own pages, cut where they are too large.
std::vector<StoredPage> store_pages(BlockFile& file, const BinnedMatrix& matrix, int64_t most_rows);

bool suits_budget(const StoredPage& page, int64_t most_rows);

}  // namespace hornbeam
