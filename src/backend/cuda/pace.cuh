#pragma once

#include "backend/cuda/block.cuh"
#include "backend/cuda/counters.cuh"

// Memory gives 64 bytes at a fetch, which hold the codes or gradients of several rows. Below the
// root, those belong to different nodes. If all blocks go through the page at one pace, what one
// node fetches is still in the cache when the others need it.
namespace hornbeam::cuda {

// Every node is summed in the same number of steps, by as many blocks as that takes.
struct Pace {
  static constexpr uint32_t kBlockRows = 512;  // the most at a step

  uint32_t steps;
  uint32_t earlier_blocks;  // of this block's node
  uint32_t blocks;          // of all nodes
  uint32_t* progress;       // how often they have reported, all together; zero between kernels
};

// Which child a block sums, if any, and at what pace.
struct PacedShare {
  static constexpr int32_t kMostChildren = 8 * kWarp;
  static constexpr int32_t kCounters = kMostChildren + kWarp;  // that planning borrows

  int32_t child = -1;
  Pace pace{};

  // The whole block calls this. Thread i gives the `rows` of child i, and fewer children have any
  // than there are `blocks`. Each warp tries a number of steps, and the least that will do is
  // taken.
  __device__ PacedShare(uint32_t rows, uint32_t block, uint32_t blocks) {
    constexpr int kEach = kMostChildren / kWarp;
    constexpr uint32_t kLeastSteps = 2;
    auto* shared = reinterpret_cast<uint32_t*>(counters);
    const uint32_t lane = threadIdx.x % kWarp;
    if (threadIdx.x < kMostChildren) shared[threadIdx.x] = rows;
    __syncthreads();
    uint32_t sizes[kEach];
    uint2 mine{};  // rows, and children that have any
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      sizes[i] = shared[lane * kEach + i];
      mine = {mine.x + sizes[i], mine.y + (sizes[i] > 0 ? 1 : 0)};
    }
    const uint32_t loads = ceil_div(warp_reduce(mine.x, Plus()), Pace::kBlockRows);
    const uint32_t fewest = greater(kLeastSteps, ceil_div(loads, blocks));
    // Rounding up takes less than one more block for each child.
    const uint32_t enough = greater(fewest, ceil_div(loads, blocks - warp_reduce(mine.y, Plus())));
    const auto blocks_of = [&](int i, uint32_t steps) {
      return ceil_div(sizes[i], steps * Pace::kBlockRows);
    };
    const auto my_blocks = [&](uint32_t steps) {
      uint32_t sum = 0;
#pragma unroll
      for (int i = 0; i < kEach; ++i) sum += blocks_of(i, steps);
      return sum;
    };
    const uint32_t tried = fewest + (enough - fewest) * (threadIdx.x / kWarp) / (kWarp - 1);
    const bool will_do = warp_reduce(my_blocks(tried), Plus()) <= blocks;
    if (lane == 0) shared[kMostChildren + threadIdx.x / kWarp] = will_do ? tried : enough;
    __syncthreads();
    pace.steps =
        warp_reduce(shared[kMostChildren + lane], [](auto a, auto b) { return lesser(a, b); });

    uint32_t end = warp_running_sum(my_blocks(pace.steps));
    pace.blocks = of_last_lane(end);
    int2 found{-1, -1};  // the child, and its earlier blocks
#pragma unroll
    for (int i = kEach - 1; i >= 0; --i) {
      const uint32_t first = end - blocks_of(i, pace.steps);
      if (first <= block && block < end)
        found = {static_cast<int>(lane * kEach + i), static_cast<int>(block - first)};
      end = first;
    }
    found = warp_reduce(found, [](int2 a, int2 b) { return a.x > b.x ? a : b; });
    child = found.x;
    pace.earlier_blocks = found.y;
    __syncthreads();
    if (threadIdx.x < kCounters) counters[threadIdx.x] = kZero;
    __syncthreads();
  }
};

// Holds a block back while it is well ahead of the mean of all blocks. Nothing but speed depends on
// this, so a block that waits in vain, as when the others are not running yet, waits no more.
class PaceKeeper {
 public:
  __device__ explicit PaceKeeper(const Pace& pace) : pace_(pace) {}

  // The whole block calls this.
  __device__ void begin(uint32_t step) {
    if (step % kStepsPerReport != 0) return;
    if (threadIdx.x == 0) {
      // Half of the blocks should have made the report before this one.
      const auto expected =
          static_cast<int32_t>(step / kStepsPerReport * pace_.blocks - pace_.blocks / 2);
      for (int look = 1; is_patient_ && static_cast<int32_t>(seen_) < expected; ++look) {
        seen_ = *static_cast<volatile uint32_t*>(pace_.progress);
        is_patient_ = look < kMostLooks;
      }
      // The answer is not needed until the next report. The last one sets the count to zero.
      seen_ = atomicInc(pace_.progress, ceil_div(pace_.steps, kStepsPerReport) * pace_.blocks - 1);
    }
    __syncthreads();
  }

 private:
  static constexpr uint32_t kStepsPerReport = 2;
  static constexpr int kMostLooks = 64;

  const Pace& pace_;
  uint32_t seen_ = 0;
  bool is_patient_ = true;
};

}  // namespace hornbeam::cuda
