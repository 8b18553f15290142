#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/memory.h"
#include "data/views.h"
#include "model/schema.h"
#include "model/schema_match.h"

namespace hornbeam {

struct Batch;

// The file behind a batch. Threads may share one.
class BatchBacking {
 public:
  virtual ~BatchBacking() = default;

  // Of sparse rows.
  virtual int64_t entries() const = 0;

  // As for a PageBacking.
  virtual void prefetch() const = 0;
  virtual Batch load() const = 0;
};

// Consecutive rows of raw values, as columns or as sparse rows.
struct Batch {
  Memory* memory = &host_memory();  // where the values lie; recode tables are always on the host
  int64_t rows = 0;
  std::vector<ColumnView> columns;  // empty when sparse
  std::optional<SparseView> sparse;
  std::vector<std::shared_ptr<const void>> owners;  // keep alive whatever the views point into
  // If set, the views are empty, and this gives the batch that has them.
  std::shared_ptr<const BatchBacking> backing{};

  Batch slice(int64_t first, int64_t count) const;
};

// Batches in row order, on one device, all dense or all sparse, whose category codes all follow the
// schema. A table with no rows may have no batches.
struct Table {
  Schema schema;
  std::vector<Batch> batches;

  int64_t rows() const;
  // Where the values lie.
  Memory& memory() const { return batches.empty() ? host_memory() : *batches.front().memory; }
  bool is_sparse() const { return !batches.empty() && batches.front().sparse.has_value(); }
  bool is_in_file() const { return !batches.empty() && batches.front().backing; }

  // Calls `use` with each batch in turn. One in a file is loaded first, as one step of a Budget.
  void for_each_batch(const std::function<void(const Batch&)>& use) const;
};

// A view of a two-dimensional array, whose strides are in bytes.
Batch dense_batch(Memory& memory, ArrayView first_column, int64_t rows, int32_t columns,
                  int64_t column_stride, float missing);

// A batch that shares these planes, which hold NaN where a value is missing.
Batch view_planes(const Buffer<float>& planes, int64_t rows, int32_t columns);

// The recode table that takes the view's values through its own table, if any, and then `codes`.
std::vector<int32_t> composed_codes(const ColumnView& view, const std::vector<int32_t>& codes);

// Throws an InputError unless host-side sparse rows keep SparseView's rules and lie within
// `entries` entries and `columns` columns.
void check_sparse_rows(const Batch& batch, int32_t columns, int64_t entries, int threads = 1);

}  // namespace hornbeam
