#include "backend/cuda/block.cuh"
#include "backend/cuda/row_partition.cuh"

namespace hornbeam::cuda {
namespace {

constexpr int kRowsPerThread = 16;
constexpr uint32_t kChunk = kBlock * kRowsPerThread;

__global__ void copy_by_column(PageView page, ColumnGroup group, uint8_t* by_column) {
  for (const int64_t row : each_index(page.rows)) {
    const auto* words =
        reinterpret_cast<const uint64_t*>(page.group_at(group.offset) + row * group.stride);
    for (int32_t lane = 0; lane < group.columns; ++lane) {
      by_column[(group.offset + lane) * page.padded_rows + row] = words[lane / 8] >> (lane % 8 * 8);
    }
  }
}

// A block divides up to kChunk rows. It claims room for those that go left by raising `left_end`,
// and for the others by lowering `right_begin`.
template <class RowAt, class GoesRight>
__device__ void divide_chunk(uint32_t count, RowAt row_at, GoesRight goes_right, uint32_t* out,
                             uint32_t* left_end, uint32_t* right_begin) {
  constexpr int kWarps = kBlock / kWarp;
  __shared__ uint32_t lefts_before_warp[kWarps];
  __shared__ uint32_t left_place;
  __shared__ uint32_t right_place;
  const uint32_t lane = threadIdx.x % kWarp;
  const uint32_t warp = threadIdx.x / kWarp;
  const auto position = [&](int step) { return (warp * kRowsPerThread + step) * kWarp + lane; };

  // Separate loops keep all of a thread's loads in flight together.
  uint32_t rows[kRowsPerThread];
#pragma unroll
  for (int step = 0; step < kRowsPerThread; ++step)
    rows[step] = row_at(lesser(position(step), count - 1));
  uint32_t my_lefts = 0;
#pragma unroll
  for (int step = 0; step < kRowsPerThread; ++step) {
    my_lefts |= static_cast<uint32_t>(!goes_right(rows[step]) & (position(step) < count)) << step;
  }
  uint32_t lefts = __popc(my_lefts);
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    lefts += __shfl_xor_sync(kAllLanes, lefts, distance);
  }
  if (lane == 0) lefts_before_warp[warp] = lefts;
  __syncthreads();
  if (threadIdx.x == 0) {
    uint32_t total = 0;
    for (uint32_t& entry : lefts_before_warp) {
      const uint32_t in_warp = entry;
      entry = total;
      total += in_warp;
    }
    left_place = atomicAdd(left_end, total);
    right_place = atomicSub(right_begin, count - total) - (count - total);
  }
  __syncthreads();
  lefts = lefts_before_warp[warp];
#pragma unroll
  for (int step = 0; step < kRowsPerThread; ++step) {
    const bool left = (my_lefts >> step & 1) != 0;
    const uint32_t votes = __ballot_sync(kAllLanes, left);
    const uint32_t before = lefts + __popc(votes & ((1U << lane) - 1));
    if (position(step) < count) {
      out[left ? left_place + before : right_place + position(step) - before] = rows[step];
    }
    lefts += __popc(votes);
  }
}

__global__ void number_rows(PartitionView partition) {
  const auto rows = static_cast<uint32_t>(partition.page.rows);
  for (const int64_t row : each_index(rows)) partition.arrays[row] = row;
  if (blockIdx.x == 0 && threadIdx.x == 0) partition.segments[0] = {0, rows, 0};
}

// Segment 1 only serves as the cursor for the rows left out.
__global__ void keep_rows_that_take_part(PartitionView partition, const GradientPair* gradients,
                                         int64_t plane_stride, int32_t planes) {
  const uint32_t first = blockIdx.x * kChunk;
  divide_chunk(
      lesser<uint32_t>(kChunk, partition.page.rows - first), [&](uint32_t i) { return first + i; },
      [&](uint32_t row) { return !takes_part(gradients, plane_stride, planes, row); },
      partition.arrays, &partition.segments[0].end, &partition.segments[1].begin);
}

__global__ void plan_chunks(NodeTable nodes, WaveView wave, Segment* segments,
                            int64_t* chunk_ends) {
  block_running_sum(
      wave.size,
      [&](int32_t number) -> int64_t {
        const Expansion expansion = wave.expansions[number];
        if (!nodes[expansion.left].exists()) return 0;
        const Segment parent = segments[expansion.parent];
        segments[expansion.left] = {parent.begin, parent.begin, 1 - parent.array};
        segments[expansion.left + 1] = {parent.end, parent.end, 1 - parent.array};
        return ceil_div(parent.size(), kChunk);
      },
      [&](int32_t number, int64_t end) { chunk_ends[number] = end; });
}

__global__ void __launch_bounds__(kBlock)
    divide_nodes(const __grid_constant__ TreeView tree, WaveView wave,
                 const __grid_constant__ PartitionView partition, const int64_t* chunk_ends) {
  const int32_t number = find_span(chunk_ends, wave.size, blockIdx.x);
  if (number == wave.size) return;
  const Expansion expansion = wave.expansions[number];
  const Segment parent = partition.segments[expansion.parent];
  const uint32_t first =
      parent.begin + (blockIdx.x - (number > 0 ? chunk_ends[number - 1] : 0)) * kChunk;
  const uint32_t* rows = partition.rows(parent.array) + first;
  const auto divide_by = [&](auto goes_right) {
    Segment* children = partition.segments + expansion.left;
    divide_chunk(
        lesser(kChunk, parent.end - first), [&](uint32_t i) { return rows[i]; }, goes_right,
        partition.rows(1 - parent.array), &children[0].end, &children[1].begin);
  };
  const Router router(tree, expansion.parent);
  const PageView& page = partition.page;
  if (router.column.storage != Storage::kBytes || router.right_codes != nullptr) {
    return divide_by(
        [&](uint32_t row) { return router.goes_right(page.code(row, router.column)); });
  }
  const bool copied = partition.by_column != nullptr;
  const uint8_t* codes = copied ? partition.by_column + page.column_copy_offset(router.column)
                                : page.address(0, router.column);
  const size_t step = copied ? 1 : router.column.stride;
  divide_by([&](uint32_t row) {
    return Router::is_above(codes[row * step], router.shift, router.limit);
  });
}

}  // namespace

RowPartition::RowPartition(Gpu& gpu, const Page& page)
    : gpu_(gpu),
      shape_{page.rows, page.padded_rows()},
      arrays_(gpu, 2 * page.padded_rows()),
      segments_(gpu, 2) {}

void RowPartition::copy_columns(const Binning& binning, const PageView& page) {
  by_column_ = {gpu_, binning.byte_group_width() * page.padded_rows, Residence::kResident};
  for (const ColumnGroup& group : binning.groups) {
    if (group.storage != Storage::kBytes) continue;
    gpu_.launch(copy_by_column, gpu_.grid_for(page.rows), page, group, by_column_.data());
  }
}

void RowPartition::reset(const GradientPair* gradients, int64_t plane_stride, int32_t planes) {
  if (gradients == nullptr)
    return gpu_.launch(number_rows, gpu_.grid_for(shape_.rows), view(shape_));
  const auto rows = static_cast<uint32_t>(shape_.rows);
  const Segment cursors[] = {{0, 0, 0}, {rows, rows, 0}};
  gpu_.copy(segments_.data(), cursors, sizeof cursors);
  gpu_.launch(keep_rows_that_take_part, {ceil_div(rows, kChunk)}, view(shape_), gradients,
              plane_stride, planes);
}

void RowPartition::divide(const TreeView& tree, const WaveView& wave, const PageView& page,
                          int32_t node_count) {
  if (node_count == 1) return;
  segments_.grow(gpu_, node_count);
  chunk_ends_.ensure(gpu_, wave.size);
  gpu_.launch(plan_chunks, {1}, tree.nodes, wave, segments_.data(), chunk_ends_.data());
  const auto most_chunks = static_cast<unsigned>(shape_.rows / kChunk + wave.size);
  gpu_.launch(divide_nodes, {most_chunks}, tree, wave, view(page), chunk_ends_.data());
}

}  // namespace hornbeam::cuda
