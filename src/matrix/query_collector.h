#pragma once

#include <optional>
#include <span>
#include <string>

#include "compute/backend.h"
#include "matrix/growing_planes.h"

namespace hornbeam {

// Both lie on the host.
struct QueryList {
  Buffer<int64_t> starts;  // each query's first row, and then the number of rows
  Buffer<int64_t> ids;     // empty if the queries came as sizes

  // The same, with a query ending before each of these ascending rows. Throws an InputError if
  // that would cut a query that has no id to be joined by.
  QueryList cut_at(std::span<const int64_t> rows) const;

  int64_t id_of_row(int64_t row) const;
};

// Finds the queries from "group" or "qid" that arrives in consecutive parts, keeping nothing per
// row.
class QueryCollector {
 public:
  // The table has one column, and lies in the back end's memory.
  void add(const std::string& name, const Table& table, Backend& backend);

  // Absent if nothing was added, and empty if no values were. Throws an InputError unless the
  // queries cover the rows, each in one piece.
  std::optional<QueryList> queries(int64_t rows, int threads) const;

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
