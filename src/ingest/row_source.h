#pragma once

#include <functional>

#include "comm/row_share.h"
#include "data/table.h"

namespace hornbeam {

class EarlySample;

// One rank's raw rows, which can be read any number of times. Batches may lie on any device, and
// need only stay valid during their visit.
struct RowSource {
  Schema schema;
  int64_t rows = 0;
  std::function<void(const std::function<void(const Batch&)>& visit)> for_each_batch;
  std::optional<int64_t> entries{};     // of sparse rows, if known; plans memory under a Budget
  EarlySample* early_sample = nullptr;  // of these rows, if an earlier pass took one
  std::vector<RowRun> runs{};           // as for a RowShare

  // Calls visit(batch, its first row) for the rows, brought to `memory`. Throws an InputError if
  // the batches do not add up to `rows`, or have another width than the schema.
  void read(Memory& memory, const std::function<void(const Batch&, int64_t)>& visit) const;
};

// Borrows the table.
RowSource rows_of(const Table& table);

}  // namespace hornbeam
