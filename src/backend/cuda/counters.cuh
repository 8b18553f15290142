#pragma once

#include "backend/cuda/fixed_gradients.cuh"
#include "backend/cuda/node_rows.cuh"

// Blocks sum rows into 32-bit counters in shared memory, and then add those to the 64-bit
// histograms. A counter starts at kZero, in the middle of the positive numbers. A thread that finds
// one negative empties it before going on to its next row, so none can move far enough to overflow,
// and the sums are exact for any number of rows.
namespace hornbeam::cuda {

constexpr int kSweepThreads = 1024;
constexpr int32_t kZero = 1 << 30;
static_assert(int64_t{kSweepThreads + 1} * kLargestLimb < kZero);

// The first words hold no sums, and serve for planning between sweeps.
constexpr int32_t kSpareCounters = 2 * kColumnBlockBytes;
extern __shared__ __align__(16) int32_t counters[];

// Columns that a thread block sums in one sweep over the rows.
struct ColumnSet {
  Storage storage;
  int32_t stride;
  int64_t offset;
  // For shorts and sparse columns: the cells that have counters, and whether the set also takes the
  // cells after those, which go straight to global memory. For a ShortSweep, `cells` is the most
  // that one column has.
  int32_t first_cell;
  int32_t cells;
  bool takes_later_cells;
  int32_t first_lane;  // for shorts: the span of the column block's columns that the set has
  int32_t lanes;
  // By column of the column block; -1 if the tree does not use it.
  int32_t first_cells[kColumnBlockBytes];
};

// Some rows of one node, for one column set and one limb of one plane.
template <class Limb>
struct Piece {
  const ColumnSet& set;
  RowList rows;
  uint32_t count;
  const GradientPair* gradients;
  Limb limb;
  GradientSum* histogram;

  // `half` is 0 for the gradient and 1 for the hessian.
  __device__ void add(int32_t cell, int half, int64_t amount) const {
    add_atomically(reinterpret_cast<int64_t*>(histogram + cell) + half,
                   amount * (int64_t{1} << limb.shift()));
  }

  // Of a gradient's counter and its hessian's. cell_of() gives -1 if no cell needs them.
  template <class CellOf>
  __device__ void empty_if_negative(int32_t* counter, uint32_t to_hessian, CellOf cell_of) const {
    const volatile int32_t* now = counter;
    if ((now[0] | now[to_hessian]) >= 0) return;  // another thread has seen to it
    const int32_t gradient = amount_in(atomicExch(counter, kZero));
    const int32_t hessian = amount_in(atomicExch(counter + to_hessian, kZero));
    const int32_t cell = cell_of();
    if (cell < 0) return;
    add(cell, 0, gradient);
    add(cell, 1, hessian);
  }

  __device__ static int32_t amount_in(int32_t counter) {
    return static_cast<int32_t>(static_cast<uint32_t>(counter) - kZero);
  }
};

}  // namespace hornbeam::cuda
