#pragma once

#include <memory>

#include "compute/context.h"
#include "compute/value_sample.h"
#include "data/block_file.h"
#include "ingest/early_sample.h"
#include "ingest/row_source.h"

namespace hornbeam {

// Chooses each column's bins from the rows of all ranks. Collective. The result depends on the rows
// and their order, but not on the device, the batches or the ranks. `weights` is null, or has one
// per row in the context's memory; a row of weight 0 is no row.
std::shared_ptr<const Binning> choose_bins(const Context& context, const RowSource& source,
                                           const float* weights, int32_t max_bin);

// For a pass that comes before choose_bins to fill.
EarlySample early_sample_for(int32_t max_bin, int threads);

// Bins one rank's rows into pages in the back end's memory. The source has the columns that the
// binning was chosen for. Under a Budget the pages go to `cache`, or else to a new one in the
// budget's directory.
BinnedMatrix bin_rows(Backend& backend, const RowSource& source,
                      std::shared_ptr<const Binning> binning, int64_t page_rows = kMostPageRows,
                      std::shared_ptr<BlockFile> cache = nullptr);

// Collective. ValueSample::summarise of all ranks' samples together. Each rank gets the values of
// some columns only, so that neither its work nor its memory is that of the whole sample.
std::vector<ColumnSummary> summarise_over_group(Communicator& group, ValueSample& sample,
                                                int32_t bins);

}  // namespace hornbeam
