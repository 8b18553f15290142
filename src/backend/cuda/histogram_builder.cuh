#pragma once

#include "backend/cuda/counters.cuh"
#include "backend/cuda/packed_columns.cuh"

namespace hornbeam::cuda {

class HistogramBuilder {
 public:
  // `matrix` must outlive the builder.
  HistogramBuilder(Gpu& gpu, const BinnedMatrix& matrix);

  // `is_resident` says whether all pages stay on the GPU.
  void use_columns(std::span<const int32_t> tree_columns, bool is_resident);

  // Adds a page's rows to the slots of the wave's built nodes.
  void add(const TreeView& tree, const WaveView& wave, size_t page_number, const PageView& page,
           NodeRows rows, GradientPlanes gradients, bool wide);

 private:
  enum SweepKind { kBytes, kShorts, kWindows, kSweepKinds };

  // The sets for one kind of sweep.
  struct SetSpan {
    int32_t first;
    int32_t count;
    int32_t most_cells;
  };

  Gpu& gpu_;
  const BinnedMatrix& matrix_;
  PackedColumns packed_;
  Buffer<uint32_t> progress_;  // see Pace
  Buffer<ColumnSet> sets_;
  SetSpan spans_[kSweepKinds]{};
};

}  // namespace hornbeam::cuda
