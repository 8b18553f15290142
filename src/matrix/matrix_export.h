#pragma once

#include "ingest/present_values.h"
#include "matrix/matrix.h"

// Reading rows back out of a matrix, by way of the host.
namespace hornbeam {

// A binned value reads as the smallest of its bin.
HostRows present_values(const MatrixContent& content);

// A copy in which absent values are missing.
Batch dense_batch_of(const HostRows& rows, int32_t columns);

int64_t count_present_values(const MatrixContent& content);

// A matrix in memory of these rows, in this order, on the same device. It has no queries. Binned
// rows keep their bins.
std::unique_ptr<Matrix> slice_rows(const MatrixContent& content, std::span<const int64_t> rows,
                                   const Environment& environment);

// XGBoost's form of a binning: a numeric column has minus infinity and then the upper limit of each
// bin, and a categorical one has its codes.
struct QuantileCuts {
  std::vector<uint64_t> column_starts{0};
  std::vector<float> values;
};

QuantileCuts quantile_cuts(const Binning& binning);

}  // namespace hornbeam
