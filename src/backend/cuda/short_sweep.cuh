#pragma once

#include "backend/cuda/row_words.cuh"

namespace hornbeam::cuda {

// Sums a column block of shorts whose counters all fit shared memory, laid out [code][half][lane].
// A thread takes four of a row's codes in an order of its own, and half of a warp's threads add the
// hessian first, so that a warp's 32 additions always fall into 32 banks.
class ShortSweep {
 public:
  static constexpr uint32_t kNodeCost = 8192;

  // Code 0 counts in the second half of the spare counters.
  static int32_t counters_for(int32_t codes) { return (codes + 1) * kWarp; }

  // `pace` is nothing, or a Pace.
  template <class Limb, class... Pace>
  __device__ static void run(const PageView& page, const Piece<Limb>& piece, const Pace&... pace) {
    if (threadIdx.x < kWarp) atomicExch(counter(0, threadIdx.x), kZero);
    // Lanes that the tree does not use may hold any code.
    const uint32_t last_codes = (piece.set.cells - 1) * 0x10001;
    for_my_words(page, piece, pace..., [&](uint2 word, int2 pair) {
      add_word(piece, {__vminu2(word.x, last_codes), __vminu2(word.y, last_codes)}, pair);
    });
    __syncthreads();
    empty_counters(piece);
  }

 private:
  static constexpr uint32_t kLanes = kWarp / 2;

  __device__ static int32_t* counter(uint32_t code, uint32_t bank) {
    return counters + (code + 1) * kWarp + bank;
  }

  // -1 if no cell needs it. A block narrower than 32 bytes fills the lanes with several copies.
  __device__ static int32_t cell_of(const ColumnSet& set, uint32_t code, uint32_t lane) {
    const int32_t first_cell = set.first_cells[lane & (set.stride / 2 - 1)];
    return first_cell < 0 || code == 0 ? -1 : first_cell + static_cast<int32_t>(code);
  }

  template <class Limb>
  __device__ static void add_word(const Piece<Limb>& piece, uint2 word, int2 pair) {
    const uint32_t first_half = threadIdx.x & kLanes;
    if (first_half != 0) pair = {pair.y, pair.x};
    const auto place_at = [](uint32_t step) { return step ^ (threadIdx.x / 4 % 4); };
    const auto lane_at = [&](uint32_t step) { return threadIdx.x % 4 * 4 + place_at(step); };
    const auto code_at = [&](uint32_t step) {
      return pick_bytes(word.x, word.y, 0x10 + place_at(step) * 0x22) & 0xffff;
    };
    int32_t any_sign = 0;
#pragma unroll
    for (uint32_t step = 0; step < 4; ++step) {
      const uint32_t bank = first_half + lane_at(step);
      any_sign |= atomicAdd(counter(code_at(step), bank), pair.x) |
                  atomicAdd(counter(code_at(step), bank ^ kLanes), pair.y);
    }
    if (__builtin_expect(!__any_sync(kAllLanes, any_sign < 0), 1)) return;
#pragma unroll 1
    for (uint32_t step = 0; any_sign < 0 && step < 4; ++step) {
      piece.empty_if_negative(counter(code_at(step), lane_at(step)), kLanes,
                              [&] { return cell_of(piece.set, code_at(step), lane_at(step)); });
    }
    __syncwarp();
  }

  // Eight neighbouring threads take both halves of four consecutive cells, so that their atomics
  // travel together.
  template <class Limb>
  __device__ static void empty_counters(const Piece<Limb>& piece) {
    const uint32_t half = threadIdx.x % 2;
    const uint32_t lane = threadIdx.x / 8 % kLanes;
    const auto codes = static_cast<uint32_t>(piece.set.cells);
#pragma unroll 4
    for (uint32_t code = 1 + threadIdx.x / (8 * kLanes) * 4 + threadIdx.x % 8 / 2; code < codes;
         code += kSweepThreads / kWarp) {
      int32_t* mine = counter(code, half * kLanes + lane);
      const int32_t amount = piece.amount_in(*mine);
      if (amount == 0) continue;
      *mine = kZero;
      if (const int32_t cell = cell_of(piece.set, code, lane); cell >= 0)
        piece.add(cell, half, amount);
    }
  }
};

}  // namespace hornbeam::cuda
