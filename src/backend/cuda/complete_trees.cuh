#pragma once

#include <cuda_pipeline.h>

#include "backend/cuda/gpu.cuh"
#include "compute/packed_forest.h"

// The quickest layout for shallow trees with thresholds. Each tree is padded until it is complete,
// so a node needs no link to its children. Each value is replaced by its rank among its column's
// thresholds, so a node takes four bytes. Rows and trees both lie in shared memory, and a step down
// a tree is two loads from there.
namespace hornbeam::cuda::scoring {

// A tree is 2^(depth + 1) words: its output, its splits in heap order, and its leaf values.
// A split's high half is the number of thresholds below its own. Its low half is the offset of the
// row's rank: each column has two, for splits that send missing values left and right.
struct CompleteView {
  static constexpr int kTogether = 4;  // trees of one output that a thread walks at once
  static constexpr int32_t kHighestRank = INT16_MAX;

  const uint32_t* words;
  const float* thresholds;  // each column's as a complete search tree in heap order, from 1
  const int32_t* threshold_starts;
  int32_t word_count;
  int32_t chunk_words;  // that are brought into shared memory at a time
  int32_t columns;
  int32_t depth;
};

class CompleteTrees {
 public:
  // Null if the pass does not suit the layout, or `rows` do not yet pay for making it.
  static std::shared_ptr<const CompleteTrees> of(Gpu& gpu, const ForestPass& pass, int64_t rows);

  const CompleteView& view() const { return view_; }
  Grid grid_for(const Gpu& gpu, int64_t rows) const;

 private:
  static std::shared_ptr<const CompleteTrees> make(Gpu& gpu, const ForestPass& pass,
                                                   CompleteView shape);

  Buffer<uint32_t> words_;
  Buffer<float> thresholds_;
  Buffer<int32_t> threshold_starts_;
  CompleteView view_{};
};

// Both ranks of a value, negated.
__device__ inline uint32_t ranks_of(const CompleteView& forest, int32_t column, float value) {
  const int32_t start = forest.threshold_starts[column];
  const int32_t size = forest.threshold_starts[column + 1] - start;
  int32_t at = 1;
  while (at < size) at = 2 * at + (forest.thresholds[start + at] <= value ? 1 : 0);
  const int32_t rank = at - size;
  return __byte_perm(-rank, is_missing(value) ? -CompleteView::kHighestRank : -rank, 0x5410);
}

template <class Values>
__global__ void __launch_bounds__(1024)
    pass_complete_trees(const ForestPass pass, const CompleteView forest, const Values values,
                        int64_t first_row, int64_t end_row) {
  constexpr int kTogether = CompleteView::kTogether;
  extern __shared__ __align__(16)
      uint32_t chunks[];  // two, and then the ranks by warp, column and lane
  const auto fetch_chunk = [&](int32_t first, int32_t half) {
    const int32_t count = lesser(forest.chunk_words, forest.word_count - first);
    for (int32_t word = 4 * threadIdx.x; word < count; word += 4 * blockDim.x) {
      __pipeline_memcpy_async(chunks + half * forest.chunk_words + word,
                              forest.words + first + word, 16);
    }
    __pipeline_commit();
  };
  fetch_chunk(0, 0);

  // Threads beyond the end still help to fetch trees.
  const int64_t row = first_row + int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const bool has_row = row < end_row;
  const uint32_t mine =
      2 * forest.chunk_words + threadIdx.x / kWarp * kWarp * forest.columns + threadIdx.x % kWarp;
#pragma unroll 4
  for (int32_t column = 0; column < forest.columns; ++column) {
    chunks[mine + column * kWarp] =
        ranks_of(forest, column, has_row ? as_feature(values(row, column)) : 0);
  }

  const auto* bytes = reinterpret_cast<const std::byte*>(chunks);
  const int32_t tree_words = 2 << forest.depth;
  uint32_t output = 0;
  float sum = has_row ? pass.out[row] : 0;
  for (int32_t first = 0, half = 0; first < forest.word_count;
       first += forest.chunk_words, half ^= 1) {
    __pipeline_wait_prior(0);
    __syncthreads();
    fetch_chunk(first + forest.chunk_words, half ^ 1);
    const uint32_t* trees = chunks + half * forest.chunk_words;
    const uint32_t* end = trees + lesser(forest.chunk_words, forest.word_count - first);
    for (; trees < end; trees += kTogether * tree_words) {
      if (trees[0] != output && has_row) {
        pass.out[output * pass.plane_stride + row] = sum;
        output = trees[0];
        sum = pass.out[output * pass.plane_stride + row];
      }
      uint32_t at[kTogether] = {1, 1, 1, 1};
#pragma unroll 2
      for (int32_t level = 0; level < forest.depth; ++level) {
#pragma unroll
        for (int i = 0; i < kTogether; ++i) {
          // The dot products pick one half of the split and add to it, in one instruction.
          const uint32_t split = trees[i * tree_words + at[i]];
          const int32_t rank =
              *reinterpret_cast<const int16_t*>(bytes + __dp2a_lo(split, 0x0001U, 4 * mine));
          at[i] = __funnelshift_l(__dp2a_lo(split, 0x0100U, static_cast<uint32_t>(rank)), at[i], 1);
        }
      }
#pragma unroll
      for (int i = 0; i < kTogether; ++i) sum += bits_as<float>(trees[i * tree_words + at[i]]);
    }
  }
  if (has_row) pass.out[output * pass.plane_stride + row] = sum;
}

}  // namespace hornbeam::cuda::scoring
