#pragma once

#include <optional>
#include <string>

#include "api/growing_planes.h"
#include "compute/backend.h"

namespace hornbeam {

// Finds the queries from "group" or "qid" that arrives in consecutive parts, keeping nothing per
// row.
class QueryCollector {
 public:
  // The table has one column, and lies in the back end's memory.
  void add(const std::string& name, const Table& table, Backend& backend);

  // Each query's first row and then `rows`, on the host. Absent if nothing was added, and empty if
  // no values were. Throws an InputError unless the queries cover the rows, each in one piece.
  std::optional<Buffer<int64_t>> starts(int64_t rows, int threads) const;

 private:
  void add_ids(std::span<const int64_t> ids);
  Buffer<int64_t> starts_from_sizes(int64_t rows) const;
  Buffer<int64_t> starts_from_ids(int64_t rows, int threads) const;

  std::string name_;
  int64_t values_ = 0;
  GrowingPlanes<int64_t> per_query_;  // its size, or its id
  GrowingPlanes<int64_t> first_rows_;
  int64_t last_id_ = 0;
  bool ids_ascend_ = true;
};

}  // namespace hornbeam
