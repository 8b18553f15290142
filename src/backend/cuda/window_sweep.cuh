#pragma once

#include "backend/cuda/counters.cuh"

namespace hornbeam::cuda {

// Sums shorts or sparse rows. The counters are a window on the cells, laid out [half][cell].
class WindowSweep {
 public:
  static constexpr uint32_t kNodeCost = 2048;

  static int32_t cells_in(int32_t bytes) { return (bytes / 4 - kSpareCounters) / 2; }
  static int32_t counters_for(int32_t cells) { return kSpareCounters + 2 * cells; }

  // `lanes` neighbouring threads share a sparse row; it is a power of two.
  template <class Limb>
  __device__ static void run(const PageView& page, const Piece<Limb>& piece, uint32_t lanes) {
    const ColumnSet& set = piece.set;
    const Window<Limb> window{piece, set.first_cell, static_cast<uint32_t>(set.cells),
                              set.takes_later_cells};
    if (set.storage == Storage::kSparse) {
      add_sparse_rows(page, window, lanes);
    } else {
      add_shorts(page, window);
    }
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < 2 * window.cells; i += kSweepThreads) {
      int32_t* counter = window.counter(i / 2) + i % 2 * window.cells;
      const int32_t amount = piece.amount_in(*counter);
      *counter = kZero;
      if (amount != 0) piece.add(window.first_cell + i / 2, i % 2, amount);
    }
  }

 private:
  static constexpr int kTogether = 4;  // loads in flight, and cells added at once
  static constexpr int32_t kNoCell = -1;

  template <class Limb>
  struct Window {
    const Piece<Limb>& piece;
    int32_t first_cell;
    uint32_t cells;
    bool takes_later_cells;

    __device__ int32_t* counter(uint32_t position) const {
      return counters + kSpareCounters + position;
    }

    // Returns a negative number if a counter has turned negative.
    __device__ int32_t add(int32_t cell, int2 pair) const {
      const uint32_t position = cell - first_cell;
      if (takes_later_cells && cell - first_cell >= static_cast<int32_t>(cells)) {
        piece.add(cell, 0, pair.x);
        piece.add(cell, 1, pair.y);
      }
      if (position >= cells) return 0;
      return atomicAdd(counter(position), pair.x) | atomicAdd(counter(position) + cells, pair.y);
    }

    __device__ void empty_if_negative(int32_t cell) const {
      const uint32_t position = cell - first_cell;
      if (position < cells) piece.empty_if_negative(counter(position), cells, [&] { return cell; });
    }
  };

  template <class Limb>
  __device__ static void add_shorts(const PageView& page, const Window<Limb>& window) {
    const Piece<Limb>& piece = window.piece;
    const uint32_t lanes = piece.set.lanes;
    const uint32_t rows_per_step = kSweepThreads / lanes;
    const uint32_t column = piece.set.first_lane + threadIdx.x % lanes;
    const int32_t first_cell =
        threadIdx.x < rows_per_step * lanes ? piece.set.first_cells[column] : -1;
    const auto* shorts =
        reinterpret_cast<const uint16_t*>(page.block_at(piece.set.offset)) + column;
    const uint64_t row_stride = piece.set.stride / 2;
    for (uint32_t first = 0; first < piece.count; first += kTogether * rows_per_step) {
      const auto position = [&](int i) { return first + i * rows_per_step + threadIdx.x / lanes; };
      int32_t codes[kTogether];
      GradientPair pairs[kTogether];
#pragma unroll
      for (int i = 0; i < kTogether; ++i) {
        const uint32_t row = piece.rows[lesser(position(i), piece.count - 1)];
        codes[i] = shorts[row * row_stride];
        pairs[i] = piece.gradients[row];
      }
#pragma unroll
      for (int i = 0; i < kTogether; ++i) {
        const bool counts = first_cell >= 0 && position(i) < piece.count && codes[i] > 0;
        const int32_t cell = counts ? first_cell + codes[i] : kNoCell;
        if (window.add(cell, piece.limb.of(pairs[i])) < 0) window.empty_if_negative(cell);
        __syncwarp();
      }
    }
  }

  struct SparseRow {
    int64_t begin;
    int64_t end;
    GradientPair pair;
  };

  // A lane loads a row's cells in aligned fours, several at once. The next row's place and the
  // number of the one after that are on their way meanwhile.
  template <class Limb>
  __device__ static void add_sparse_rows(const PageView& page, const Window<Limb>& window,
                                         uint32_t lanes) {
    const Piece<Limb>& piece = window.piece;
    const uint32_t rows_per_step = kSweepThreads / lanes;
    const uint32_t mine = threadIdx.x / lanes;
    const auto number_at = [&](uint32_t first) {
      return piece.rows[lesser(first + mine, piece.count - 1)];
    };
    const auto load = [&](uint32_t row) {
      return SparseRow{page.row_starts[row], page.row_starts[row + 1], piece.gradients[row]};
    };
    SparseRow next = load(number_at(0));
    uint32_t number_after = number_at(rows_per_step);
    for (uint32_t first = 0; first < piece.count; first += rows_per_step) {
      const SparseRow row = next;
      next = load(number_after);
      number_after = number_at(first + 2 * rows_per_step);
      const auto length =
          first + mine < piece.count ? static_cast<int32_t>(row.end - row.begin) : 0;
      add_sparse_row(window, page.cells + row.begin, length, piece.limb.of(row.pair), lanes);
    }
  }

  template <class Limb>
  __device__ static void add_sparse_row(const Window<Limb>& window, const uint32_t* cells,
                                        int32_t length, int2 pair, uint32_t lanes) {
    const auto misalignment = static_cast<int32_t>(reinterpret_cast<uintptr_t>(cells) / 4 % 4);
    const auto step = static_cast<int32_t>(4 * lanes);
    for (int32_t at = 4 * (threadIdx.x & (lanes - 1)) - misalignment;
         __any_sync(kAllLanes, at < length); at += kTogether * step) {
      int4 fours[kTogether];
#pragma unroll
      for (int i = 0; i < kTogether; ++i) {
        if (at + i * step < length)
          fours[i] = *reinterpret_cast<const int4*>(cells + at + i * step);
      }
#pragma unroll
      for (int i = 0; i < kTogether; ++i) {
        if (!__any_sync(kAllLanes, at + i * step < length)) break;
        int32_t four[] = {fours[i].x, fours[i].y, fours[i].z, fours[i].w};
        int32_t signs = 0;
#pragma unroll
        for (int j = 0; j < 4; ++j) {
          if (static_cast<uint32_t>(at + i * step + j) >= length) four[j] = kNoCell;
          signs |= window.add(four[j], pair);
        }
        if (__builtin_expect(signs >= 0, 1)) continue;
#pragma unroll
        for (const int32_t cell : four) window.empty_if_negative(cell);
      }
    }
  }
};

}  // namespace hornbeam::cuda
