#pragma once

#include <functional>
#include <memory>

#include "backend/cpu/histogram_kernels.h"
#include "backend/cpu/row_partition.h"

namespace hornbeam::cpu {

// Shares the histograms of a wave among the threads. Each histogram of a column set is one task or,
// if it has many rows, several tasks whose partial sums are then added up.
class HistogramBuilder {
 public:
  struct PageRows {
    const Page& page;
    const RowPartition& partition;
    PlaneSpan planes;
    std::function<FixedGradients(int32_t plane)> gradients;  // from the page's first row on
  };

  explicit HistogramBuilder(const Machine& machine)
      : machine_(machine), kernels_(machine.threads.count()) {}

  void use_columns(const Binning& binning, std::span<const int32_t> tree_columns) {
    sets_ = column_sets(binning, tree_columns);
  }

  void add(const TreeView& tree, const WaveView& wave, const PageRows& rows, bool replace);

 private:
  struct Task {
    int32_t node;
    int32_t plane;
    const ColumnSet* set;
    int64_t first_stripe;
    int64_t end_stripe;
    int64_t partial;  // where its sums go in `partials_`, or -1 for the node's own histogram
    double cost;
  };

  void plan(const TreeView& tree, const WaveView& wave, const PageRows& rows);
  void add_partials(const TreeView& tree);

  Machine machine_;
  std::vector<ColumnSet> sets_;
  std::vector<std::unique_ptr<HistogramKernels>> kernels_;  // by worker
  std::vector<Task> tasks_;  // those that share a histogram are adjacent
  Buffer<GradientSum> partials_;
};

}  // namespace hornbeam::cpu
