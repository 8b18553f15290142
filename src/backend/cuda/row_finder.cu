#include "backend/cuda/block.cuh"
#include "backend/cuda/row_finder.cuh"

namespace hornbeam::cuda {
namespace {

constexpr uint32_t kNoNode = UINT32_MAX;

__global__ void extend_steps(const __grid_constant__ TreeView tree, WaveView wave,
                             int32_t node_count, Step* steps, int32_t* built_in) {
  for (const int64_t number : each_index(wave.size)) {
    const Expansion expansion = wave.expansions[number];
    if (!tree.nodes[expansion.left].exists()) continue;
    if (expansion.parent >= 0) {
      steps[expansion.parent] = {expansion.left, Router(tree, expansion.parent)};
    }
    for (int32_t child = expansion.left; child < expansion.left + expansion.children(); ++child) {
      steps[child] = {};
      built_in[child] = tree.nodes[child].built ? node_count : 0;
    }
  }
}

__global__ void __launch_bounds__(kBlock)
    count_rows(const __grid_constant__ TreeView tree, PageView page, GradientPlanes gradients,
               bool drops_rows, const Step* steps, const int32_t* built_in, int32_t node_count,
               const int32_t* row_nodes, Segment* segments, uint2* places) {
  const uint32_t lane = threadIdx.x % kWarp;
  // The padding makes whole warps.
  for (const int64_t row : each_index(page.padded_rows)) {
    uint32_t node = kNoNode;
    if (row < page.rows && (!drops_rows || gradients.takes_part(row))) {
      const int32_t leaf =
          row_nodes != nullptr
              ? row_nodes[row]
              : leaf_of(page, row, steps, [&](int32_t at) { return Router(tree, at); });
      if (built_in[leaf] == node_count) node = leaf;
    }
    const uint32_t together = __match_any_sync(kAllLanes, node);
    const uint32_t leader = __ffs(together) - 1;
    uint32_t first = 0;
    if (lane == leader && node != kNoNode)
      first = atomicAdd(&segments[node].size, __popc(together));
    first = __shfl_sync(kAllLanes, first, leader);
    places[row] = {node, first + __popc(together & ((1U << lane) - 1))};
  }
}

__global__ void __launch_bounds__(kBlock) place_segments(WaveView wave, Segment* segments) {
  const auto segment_of = [&](int32_t child) -> Segment& {
    return segments[wave.expansions[child / 2].left + child % 2];
  };
  block_running_sum(
      2 * wave.size, [&](int32_t child) { return segment_of(child).size; },
      [&](int32_t child, uint32_t end) {
        segment_of(child).anchor = end - segment_of(child).size;
      });
}

__global__ void list_rows(const uint2* places, int64_t count, const Segment* segments,
                          uint32_t* rows) {
  for (const int64_t row : each_index(count)) {
    const auto [node, position] = places[row];
    if (node != kNoNode) rows[segments[node].anchor + position] = row;
  }
}

}  // namespace

void RowFinder::start_wave(const TreeView& tree, const WaveView& wave, int32_t node_count) {
  tree_ = tree;
  wave_ = wave;
  node_count_ = node_count;
  steps_.grow(gpu_, node_count);
  built_in_.grow(gpu_, node_count);
  segments_.grow(gpu_, node_count + 1);  // the root is given an empty sibling
  gpu_.launch(extend_steps, gpu_.grid_for(wave.size), tree, wave, node_count, steps_.data(),
              built_in_.data());
}

NodeRows RowFinder::find(const PageView& page, GradientPlanes gradients, bool drops_rows,
                         const int32_t* row_nodes) {
  places_.ensure(gpu_, page.padded_rows, Residence::kResident);
  rows_.ensure(gpu_, page.rows, Residence::kResident);
  gpu_.fill_zero(segments_.data(), (node_count_ + 1) * sizeof(Segment));
  gpu_.launch(count_rows, gpu_.grid_for(page.padded_rows), tree_, page, gradients, drops_rows,
              steps_.data(), built_in_.data(), node_count_, row_nodes, segments_.data(),
              places_.data());
  gpu_.launch(place_segments, {1}, wave_, segments_.data());
  gpu_.launch(list_rows, gpu_.grid_for(page.rows), places_.data(), page.rows, segments_.data(),
              rows_.data());
  return {rows_.data(), 0, segments_.data()};
}

}  // namespace hornbeam::cuda
