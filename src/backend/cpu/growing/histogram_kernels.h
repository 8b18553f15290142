#pragma once

#include <array>
#include <vector>

#include "backend/cpu/growing/column_sets.h"
#include "backend/cpu/growing/packed_histogram.h"
#include "backend/cpu/growing/row_partition.h"

namespace hornbeam::cpu {

// One thread's means of adding rows to histograms.
class HistogramKernels {
 public:
  struct Job {
    const ColumnSet& set;
    const RowPartition& page;
    FixedGradients gradients;  // from the page's first row on
    int32_t node;
    int64_t first_stripe;
    int64_t end_stripe;
    bool replace;       // or else add to the sums
    GradientSum* sums;  // from the set's first cell on
  };

  explicit HistogramKernels(Simd simd) : simd_(simd) {}

  void add(const Job& job);

 private:
  // Calls use(tile) for each tile of the rows in turn, of which there is at least one.
  template <class Use>
  void for_each_tile(const Job& job, Use use);

  void add_dense(const Job& job);
  void add_sparse(const Job& job);

  Simd simd_;
  std::array<uint32_t, RowTile::kRows + 2 * RowTile::kLookAhead> rows_{};
  PackedHistogram<uint8_t> bytes_;
  PackedHistogram<uint16_t> shorts_;
  std::vector<GradientSum> tuple_sums_;
  std::vector<PackedPair> sparse_table_;  // all zero between jobs
};

}  // namespace hornbeam::cpu
