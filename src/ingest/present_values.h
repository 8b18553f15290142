#pragma once

#include <span>
#include <vector>

#include "data/page.h"
#include "data/table.h"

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

// The given rows, in the given order. Tables must lie on the host.
HostRows present_values(const Table& table, std::span<const int64_t> rows);

// All rows. A binned value reads as the smallest of its bin.
HostRows present_values(const Table& table);
HostRows present_values(const BinnedMatrix& matrix);

// The same, keeping only their number.
int64_t count_present_values(const Table& table);
int64_t count_present_values(const BinnedMatrix& matrix);

}  // namespace hornbeam
