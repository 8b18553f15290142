#pragma once

#include "backend/cuda/counters.cuh"
#include "backend/cuda/pace.cuh"

// Reading a column block's rows, eight bytes for each thread.
namespace hornbeam::cuda {

// Each four bits of `selector` pick a byte of (low, high); with 8 added, its sign.
__device__ inline uint32_t pick_bytes(uint32_t low, uint32_t high, uint32_t selector) {
  uint32_t picked;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(picked) : "r"(low), "r"(high), "r"(selector));
  return picked;
}

// Neighbouring threads take a row's words, and each thread has two rows' loads in flight together.
class RowWords {
 public:
  static constexpr int kRows = 2;

  struct Batch {
    uint2 codes[kRows];
    GradientPair pairs[kRows];
  };

  __device__ RowWords(const PageView& page, const ColumnSet& set)
      : shift_(set.stride / 16),
        words_(reinterpret_cast<const uint2*>(page.block_at(set.offset)) +
               (threadIdx.x & ((1 << shift_) - 1))) {}

  // How many rows so many neighbouring threads take.
  __device__ uint32_t rows_of(uint32_t threads) const { return threads >> shift_; }
  __device__ uint2 my_word(uint32_t row) const { return words_[row << shift_]; }

 private:
  uint32_t shift_;  // log2 of the words in a row
  const uint2* words_;
};

// Calls add(eight bytes of a row's codes, its gradients) for this thread's share of the piece.
// A warp's lanes call together, some with zero gradients.
template <class Limb, class Add>
__device__ __forceinline__ void for_my_words(const PageView& page, const Piece<Limb>& piece,
                                             const Add& add) {
  using Batch = RowWords::Batch;
  constexpr int kRows = RowWords::kRows;
  const RowWords words(page, piece.set);
  const uint32_t rows_per_step = words.rows_of(kSweepThreads);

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
      batch.codes[i] = words.my_word(rows[i]);
      batch.pairs[i] = piece.gradients[rows[i]];
    }
    return batch;
  };
  uint32_t first = words.rows_of(threadIdx.x);
  load_rows(first);
  Batch next = load_batch();
  load_rows(first + kRows * rows_per_step);
  // Lanes that parted would not come together again, so a warp takes every branch as one.
  const uint32_t warp_end = piece.count + words.rows_of(threadIdx.x % kWarp);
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

// The same for a piece that is a whole node, of which this block takes some rows at each step.
template <class Limb, class Add>
__device__ __forceinline__ void for_my_words(const PageView& page, const Piece<Limb>& piece,
                                             const Pace& pace, const Add& add) {
  using Batch = RowWords::Batch;
  constexpr int kRows = RowWords::kRows;
  static_assert(Pace::kBlockRows == kRows * kSweepThreads / (kColumnBlockBytes / 8));
  constexpr uint32_t kNoRow = UINT32_MAX;
  const RowWords words(page, piece.set);
  const uint32_t node_rows = ceil_div(piece.count, pace.steps);  // at each step
  const uint32_t first = pace.earlier_blocks * Pace::kBlockRows;
  const uint32_t end = lesser(first + Pace::kBlockRows, node_rows);
  const auto place_of = [&](uint32_t thread, int i) {
    return first + words.rows_of(i * kSweepThreads + thread);
  };

  uint32_t rows[kRows];
  const auto load_rows = [&](uint32_t step) {
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      const uint32_t place = place_of(threadIdx.x, i);
      const uint32_t position = step * node_rows + place;
      rows[i] = place < end && position < piece.count ? piece.rows[position] : kNoRow;
    }
  };
  const auto load_batch = [&] {
    Batch batch{};
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      if (rows[i] == kNoRow) continue;
      batch.codes[i] = words.my_word(rows[i]);
      batch.pairs[i] = piece.gradients[rows[i]];
    }
    return batch;
  };
  load_rows(0);
  Batch next = load_batch();
  load_rows(1);
  PaceKeeper keeper(pace);
  for (uint32_t step = 0; step < pace.steps; ++step) {
    const Batch batch = next;
    next = load_batch();
    load_rows(step + 2);
    keeper.begin(step);
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      if (place_of(threadIdx.x / kWarp * kWarp, i) >= end) break;
      add(batch.codes[i], piece.limb.of(batch.pairs[i]));
    }
  }
}

}  // namespace hornbeam::cuda
