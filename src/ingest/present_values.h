#pragma once

#include <span>
#include <vector>

#include "ingest/copy.h"

namespace hornbeam {

// Present values on the host, as compressed sparse rows.
struct HostRows {
  std::vector<int64_t> row_starts{0};
  std::vector<int32_t> columns;
  std::vector<float> values;

  Batch view() const {
    return {
        .rows = std::ssize(row_starts) - 1,
        .sparse = SparseView{row_starts.data(), columns.data(), {{values.data(), sizeof(float)}}}};
  }
};

// The given rows, in the given order. The table must lie on the host.
HostRows present_values(const Table& table, std::span<const int64_t> rows);

// All rows, from any device. A binned value reads as the smallest of its bin.
HostRows present_values(const StoredRows& rows);

// The same, keeping only their number.
int64_t count_present_values(const StoredRows& rows);

}  // namespace hornbeam
