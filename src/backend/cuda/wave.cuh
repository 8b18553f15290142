#pragma once

#include "backend/cuda/gpu.cuh"
#include "compute/growth.h"

namespace hornbeam::cuda {

// Calls use(slice) for consecutive parts of a wave, which have no column masks. A kernel's blocks
// each plan its work for themselves, a thread to a node, which is quicker than another launch.
template <class Use>
void for_each_slice(const WaveView& wave, int32_t most_expansions, const Use& use) {
  for (int32_t first = 0; first < wave.size; first += most_expansions) {
    use(WaveView{wave.expansions + first, lesser(most_expansions, wave.size - first)});
  }
}

// Opening a wave's children, and clearing the slots that they build in. This is independent of
// dividing the parents' rows, so it can be given to spare blocks of that kernel.
struct Opening {
  static constexpr int64_t kCellsPerTask = 16 * kBlock;

  WaveView wave{};
  int32_t tasks_each = 0;  // for each expansion
  uint32_t blocks = 0;     // none if there is nothing to do

  Opening() = default;
  Opening(const Gpu& gpu, const TreeView& tree, const WaveView& wave)
      : wave(wave),
        tasks_each(static_cast<int32_t>(1 + ceil_div(tree.planes() * tree.cells, kCellsPerTask))),
        blocks(lesser<int64_t>(int64_t{tasks_each} * wave.size, 16 * gpu.multiprocessors())) {}

  __device__ void run(const TreeView& tree, uint32_t block) const {
    for (uint32_t task = block; task < static_cast<uint32_t>(tasks_each * wave.size);
         task += blocks) {
      const Expansion expansion = wave.expansions[task % wave.size];
      const int64_t part = task / wave.size;
      if (part == 0) {
        if (threadIdx.x == 0) open_children(tree, expansion);
        continue;
      }
      if (expansion.parent >= 0 && !tree.nodes[expansion.parent].split.exists()) continue;
      const int64_t end = lesser(part * kCellsPerTask, tree.planes() * tree.cells);
      for (int64_t cell = (part - 1) * kCellsPerTask + threadIdx.x; cell < end; cell += kBlock) {
        tree.histogram(expansion.slot)[cell] = {};
        if (expansion.second_slot >= 0) tree.histogram(expansion.second_slot)[cell] = {};
      }
    }
  }
};

}  // namespace hornbeam::cuda
