#pragma once

#include "backend/cuda/fixed_gradients.cuh"
#include "backend/cuda/node_rows.cuh"
#include "backend/cuda/wave.cuh"
#include "data/page.h"

namespace hornbeam::cuda {

// Keeps track of each node's rows on a page that stays on the GPU. They are a segment of one of two
// arrays, and its children's fill the same span of the other from both ends.
class RowPartition {
 public:
  static int64_t bytes_for(const Page& page) { return 2 * page.padded_rows() * sizeof(uint32_t); }

  RowPartition(Gpu& gpu, const Page& page);

  NodeRows rows() const { return {arrays_.data(), page_.padded_rows, segments_.data() + 1}; }

  // See Binning::column_copy_width.
  void copy_columns(const Binning& binning);

  // Gives node 0 all rows or, with `drops_rows`, those that take part.
  void reset(GradientPlanes gradients, bool drops_rows);

  // Not for the root's wave. `row_nodes` is as in TreeStart, from the page's first row on.
  void divide(const TreeView& tree, const WaveView& wave, int32_t node_count, Opening opening,
              const int32_t* row_nodes);

 private:
  Gpu& gpu_;
  PageView page_;
  std::shared_ptr<const Buffer<uint8_t>> by_column_;
  Buffer<uint32_t> arrays_;
  Buffer<uint32_t> tickets_;  // how many have been drawn; zero between kernels
  // For the rows that take no part, and then by node. Those of nodes still to come are zeros.
  Buffer<Segment> segments_;
};

}  // namespace hornbeam::cuda
