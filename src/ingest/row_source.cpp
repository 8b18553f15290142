#include "ingest/row_source.h"

#include "compute/staging.h"

namespace hornbeam {

void RowSource::read(Memory& memory,
                     const std::function<void(const Batch&, int64_t)>& visit) const {
  int64_t seen = 0;
  for_each_batch([&](const Batch& batch) {
    if (batch.rows == 0) return;
    if (!batch.sparse && std::ssize(batch.columns) != schema.columns) {
      throw InputError("a batch has ", batch.columns.size(), " columns, but the data has ",
                       schema.columns);
    }
    if (batch.rows > rows - seen) {
      throw InputError("the data had ", rows, " rows when first read, and now has more");
    }
    for_each_part_on(memory, batch,
                     [&](const Batch& part, int64_t first) { visit(part, seen + first); });
    // The batch's owner may reuse its memory as soon as the visit ends.
    memory.synchronize();
    seen += batch.rows;
  });
  if (seen != rows) {
    throw InputError("the data had ", rows, " rows when first read, and now has ", seen);
  }
}

RowSource rows_of(const Table& table) {
  return {table.schema, table.rows(), [&table](const std::function<void(const Batch&)>& visit) {
            table.for_each_batch(visit);
          }};
}

}  // namespace hornbeam
