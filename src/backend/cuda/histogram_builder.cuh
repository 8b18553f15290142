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
  Gpu& gpu_;
  const BinnedMatrix& matrix_;
  PackedColumns packed_;
  Buffer<ColumnSet> sets_;  // column blocks of bytes first
  int32_t byte_sets_ = 0;
  int32_t window_sets_ = 0;
  int32_t widest_window_ = 0;
};

}  // namespace hornbeam::cuda
