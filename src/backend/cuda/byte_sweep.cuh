#pragma once

#include "backend/cuda/row_words.cuh"

namespace hornbeam::cuda {

// Sums a column block of bytes. Counters are laid out [code][half][bank]. A thread takes eight of a
// row's codes, in an order of its own, so that a warp's 32 additions always fall into 32 banks,
// however skewed the codes. A block narrower than 32 bytes fills the banks with several copies.
class ByteSweep {
 public:
  static constexpr int32_t kCounters = kByteCodes * 2 * kColumnBlockBytes;
  static constexpr uint32_t kNodeCost = 2048;

  // `pace` is nothing, or a Pace.
  template <class Limb, class... Pace>
  __device__ static void run(const PageView& page, const Piece<Limb>& piece, const Pace&... pace) {
    // The missing code counts there, and would seem to need emptying.
    if (threadIdx.x < kSpareCounters) atomicExch(counters + threadIdx.x, kZero);
    add_rows(page, piece, pace...);
    __syncthreads();
    empty_counters(piece);
  }

 private:
  // At step s, a thread takes byte s ^ turn() of its word.
  __device__ static uint32_t turn() { return threadIdx.x % kWarp / 4; }

  // For each of four steps, a byte with the bank's offset.
  __device__ static uint32_t banks_of(uint32_t steps) {
    return 4 * ((steps ^ (turn() * 0x01010101)) + threadIdx.x % 4 * 0x08080808);
  }

  template <class Limb, class... Pace>
  __device__ static void add_rows(const PageView& page, const Piece<Limb>& piece,
                                  const Pace&... pace) {
    const uint2 banks{banks_of(0x03020100), banks_of(0x07060504)};
    const uint32_t order = 0x3210 ^ (turn() * 0x1111);
    for_my_words(page, piece, pace..., [&](uint2 word, int2 pair) {
      add_word(piece,
               {pick_bytes(word.x, word.y, order), pick_bytes(word.x, word.y, order ^ 0x4444)},
               banks, pair);
    });
  }

  template <class Limb>
  __device__ static void add_word(const Piece<Limb>& piece, uint2 codes, uint2 banks, int2 pair) {
    // A counter's offset has the code for its second byte, and the bank's offset for its first.
    const auto offset_at = [&](uint32_t step) {
      return pick_bytes(step < 4 ? codes.x : codes.y, step < 4 ? banks.x : banks.y,
                        0xcc04 + step % 4 * 0x11);
    };
    const auto counter_at = [](uint32_t offset) {
      return reinterpret_cast<int32_t*>(reinterpret_cast<std::byte*>(counters) + offset);
    };
    int32_t signs[8];
    int32_t any_sign = 0;
#pragma unroll
    for (uint32_t step = 0; step < 8; ++step) {
      int32_t* counter = counter_at(offset_at(step));
      signs[step] = atomicAdd(counter, pair.x) | atomicAdd(counter + kColumnBlockBytes, pair.y);
      any_sign |= signs[step];
    }
    if (__builtin_expect(!__any_sync(kAllLanes, any_sign < 0), 1)) return;
    uint32_t negative = 0;  // a bit for each step
#pragma unroll
    for (int step = 7; step >= 0; --step) negative = __funnelshift_l(signs[step], negative, 1);
    for (; negative != 0; negative &= negative - 1) {
      const uint32_t offset = offset_at(__ffs(negative) - 1);
      const auto cell = [&] {
        const int32_t first_cell = first_cell_of(piece.set, offset % 256 / 4);
        const int32_t code = offset / 256;
        return first_cell < 0 || code == 0 ? -1 : first_cell + code;
      };
      piece.empty_if_negative(counter_at(offset), kColumnBlockBytes, cell);
    }
    __syncwarp();
  }

  __device__ static int32_t first_cell_of(const ColumnSet& set, uint32_t bank) {
    return set.first_cells[bank & (set.stride - 1)];
  }

  // Eight neighbouring threads take both halves of four consecutive cells, so that their atomics
  // travel together. They read eight banks in different orders, and then put what they read right.
  template <class Limb>
  __device__ static void empty_counters(const Piece<Limb>& piece) {
    const uint32_t mine = threadIdx.x % 8;
    const uint32_t first_bank = threadIdx.x % kWarp / 8 * 8;
#pragma unroll 1
    for (uint32_t code = 1 + threadIdx.x / kWarp * 4 + mine / 2; code < kByteCodes;
         code += kSweepThreads / kWarp * 4) {
      int32_t* row = counters + (2 * code + mine % 2) * kColumnBlockBytes + first_bank;
      int32_t amounts[8];
#pragma unroll
      for (uint32_t i = 0; i < 8; ++i) {
        amounts[i] = piece.amount_in(row[i ^ mine]);
        row[i ^ mine] = kZero;
      }
#pragma unroll
      for (uint32_t bit = 1; bit < 8; bit *= 2) {
#pragma unroll
        for (uint32_t i = 0; i < 8; ++i) {
          if ((i & bit) != 0) continue;
          const int32_t low = amounts[i];
          const int32_t high = amounts[i + bit];
          amounts[i] = (mine & bit) != 0 ? high : low;
          amounts[i + bit] = (mine & bit) != 0 ? low : high;
        }
      }
      int32_t first_cells[8];
#pragma unroll
      for (uint32_t i = 0; i < 8; ++i) first_cells[i] = first_cell_of(piece.set, first_bank + i);
#pragma unroll
      for (uint32_t i = 0; i < 8; ++i) {
        if (amounts[i] != 0 && first_cells[i] >= 0) {
          piece.add(first_cells[i] + code, mine % 2, amounts[i]);
        }
      }
    }
  }
};

}  // namespace hornbeam::cuda
