#pragma once

#include "backend/cuda/counters.cuh"

// Reading a column block's rows, eight bytes for each thread.
namespace hornbeam::cuda {

// Each four bits of `selector` pick a byte of (low, high); with 8 added, its sign.
__device__ inline uint32_t pick_bytes(uint32_t low, uint32_t high, uint32_t selector) {
  uint32_t picked;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(picked) : "r"(low), "r"(high), "r"(selector));
  return picked;
}

// Calls add(eight bytes of a row's codes, its gradients) for this thread's share of the piece.
// Neighbouring threads take a row's words. A warp's lanes call together, some with zero gradients.
template <class Limb, class Add>
__device__ __forceinline__ void for_my_words(const PageView& page, const Piece<Limb>& piece,
                                             const Add& add) {
  // Some rows whose loads are in flight together.
  constexpr int kRows = 2;
  struct Batch {
    uint2 codes[kRows];
    GradientPair pairs[kRows];
  };
  const uint32_t word_shift = piece.set.stride / 16;  // log2 of the words in a row
  const uint32_t rows_per_step = kSweepThreads >> word_shift;
  const uint2* words = reinterpret_cast<const uint2*>(page.block_at(piece.set.offset)) +
                       (threadIdx.x & ((1 << word_shift) - 1));

  // While one batch is added, the next one's data and the row numbers after that are on their way.
  uint32_t rows[kRows];
  const auto load_rows = [&](uint32_t first) {
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      rows[i] = piece.rows[lesser(first + i * rows_per_step, piece.count - 1)];
    }
  };
  const auto load_batch = [&] {
    Batch batch;
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      batch.codes[i] = words[rows[i] << word_shift];
      batch.pairs[i] = piece.gradients[rows[i]];
    }
    return batch;
  };
  uint32_t first = threadIdx.x >> word_shift;
  load_rows(first);
  Batch next = load_batch();
  load_rows(first + kRows * rows_per_step);
  // Lanes that parted would not come together again, so a warp takes every branch as one.
  const uint32_t warp_end = piece.count + (threadIdx.x % kWarp >> word_shift);
  for (; first < warp_end; first += kRows * rows_per_step) {
    const Batch batch = next;
    next = load_batch();
    load_rows(first + 2 * kRows * rows_per_step);
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      if (first + i * rows_per_step >= warp_end) break;
      const int2 pair = piece.limb.of(batch.pairs[i]);
      add(batch.codes[i], first + i * rows_per_step < piece.count ? pair : int2{});
    }
  }
}

}  // namespace hornbeam::cuda
