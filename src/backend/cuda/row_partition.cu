#include "backend/cuda/block.cuh"
#include "backend/cuda/row_partition.cuh"

namespace hornbeam::cuda {
namespace {

constexpr int32_t kMostParents = 4 * kBlock;
constexpr int kDividingBlocksEach = 6;  // on a multiprocessor

// Long chunks need fewer atomics, and short ones spread few rows over all multiprocessors.
constexpr int kLongChunk = 6 * kBlock;
constexpr int kShortChunk = 4 * kBlock;

__global__ void copy_by_column(PageView page, ColumnBlock block, uint8_t* by_column) {
  for (const int64_t row : each_index(page.rows)) {
    const auto* words =
        reinterpret_cast<const uint64_t*>(page.block_at(block.offset) + row * block.stride);
    for (int32_t lane = 0; lane < block.columns; ++lane) {
      if (block.storage == Storage::kBytes) {
        by_column[(block.offset + lane) * page.padded_rows + row] =
            words[lane / 8] >> (lane % 8 * 8);
      } else {
        reinterpret_cast<uint16_t*>(by_column + (block.offset + 2 * lane) * page.padded_rows)[row] =
            words[lane / 4] >> (lane % 4 * 16);
      }
    }
  }
}

// A block divides up to kChunk rows between two segments that fill out[begin, end) from its ends.
// The whole block calls on_placing() as the chunk takes its places, and then passes a barrier.
template <int kChunk, class CodeOf, class GoesRight, class OnPlacing>
__device__ void divide_chunk(RowList list, uint32_t count, CodeOf code_of, GoesRight goes_right,
                             uint32_t* out, uint32_t begin, uint32_t end, Segment* children,
                             OnPlacing on_placing) {
  constexpr int kSteps = kChunk / kBlock;
  constexpr int kWarps = kBlock / kWarp;
  __shared__ uint32_t lefts_of_warp[kWarps];
  __shared__ uint32_t places[2];
  const uint32_t lane = threadIdx.x % kWarp;
  const uint32_t warp = threadIdx.x / kWarp;
  const auto position = [&](int step) { return (warp * kSteps + step) * kWarp + lane; };

  // Separate loops keep all of a thread's loads in flight together.
  uint32_t rows[kSteps];
  uint32_t codes[kSteps];
#pragma unroll
  for (int step = 0; step < kSteps; ++step) rows[step] = list[lesser(position(step), count - 1)];
#pragma unroll
  for (int step = 0; step < kSteps; ++step) codes[step] = code_of(rows[step]);
  uint32_t my_lefts = 0;
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    my_lefts |= static_cast<uint32_t>(!goes_right(codes[step]) & (position(step) < count)) << step;
  }
  uint32_t lefts = warp_reduce(__popc(my_lefts), Plus());
  if (lane == 0) lefts_of_warp[warp] = lefts;
  __syncthreads();
  uint32_t all_lefts = 0;
  for (uint32_t other = 0; other < kWarps; ++other) {
    if (other == warp) lefts = all_lefts;
    all_lefts += lefts_of_warp[other];
  }
  on_placing();
  if (const uint32_t side = threadIdx.x; side < 2) {
    const uint32_t taken = side == 0 ? all_lefts : count - all_lefts;
    const uint32_t before = atomicAdd(&children[side].size, taken);
    places[side] = side == 0 ? begin + before : end - 1 - before;
  }
  __syncthreads();
  const uint32_t left_place = places[0];
  const uint32_t right_place = places[1];
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    const bool left = (my_lefts >> step & 1) != 0;
    const uint32_t votes = __ballot_sync(kAllLanes, left);
    const uint32_t before = lefts + __popc(votes & ((1U << lane) - 1));
    if (position(step) < count) {
      __stcs(out + (left ? left_place + before : right_place - (position(step) - before)),
             rows[step]);
    }
    lefts += __popc(votes);
  }
}

__global__ void reset_segments(Segment* segments, int64_t count, Segment root) {
  await_earlier_kernels();
  for (const int64_t i : each_index(count)) segments[i] = i == 1 ? root : Segment{};
}

__global__ void __launch_bounds__(kBlock)
    keep_rows_that_take_part(NodeRows rows, uint32_t count, GradientPlanes gradients) {
  await_earlier_kernels();
  const uint32_t first = blockIdx.x * kLongChunk;
  divide_chunk<kLongChunk>(
      {nullptr, first}, lesser<uint32_t>(kLongChunk, count - first),
      [&](uint32_t row) { return gradients.takes_part(row); },
      [](uint32_t takes_part) { return takes_part != 0; }, rows.arrays, 0, count, rows.segments - 1,
      [] {});
}

struct Division {
  TreeView tree;
  WaveView wave;
  PageView page;
  const uint8_t* by_column;
  int64_t copied_bytes;  // of a row
  NodeRows rows;
  Opening opening;
  const int32_t* row_nodes;
  uint32_t* tickets;
};

__device__ uint32_t array_of_children(const Segment& parent) { return parent.array == 0 ? 1 : 0; }

// Places an expansion's children, if asked to, and returns how many rows they will share.
__device__ uint32_t plan_division(const Division& work, int32_t number, bool places_children) {
  const Expansion expansion = work.wave.expansions[number];
  const Segment parent = work.rows.segments[expansion.parent];
  if (!work.tree.nodes[expansion.parent].split.exists()) return 0;
  for (int32_t side = 0; places_children && side < 2; ++side) {
    // Other blocks may be raising its size already.
    Segment& child = work.rows.segments[expansion.left + side];
    child.anchor = parent.begin() + side * parent.size;
    child.array = array_of_children(parent);
    child.grows_down = side == 1;
  }
  return parent.size;
}

template <int kChunk, class OnPlacing>
__device__ void divide_part(const Division& work, Expansion expansion, uint32_t skipped,
                            OnPlacing on_placing) {
  const Segment parent = work.rows.segments[expansion.parent];
  const Router router(work.tree, expansion.parent);
  const auto divide = [&](auto code_of, auto goes_right) {
    divide_chunk<kChunk>(
        work.rows.list(parent, skipped), lesser<uint32_t>(kChunk, parent.size - skipped), code_of,
        goes_right, work.rows.array(array_of_children(parent)), parent.begin(),
        parent.begin() + parent.size, work.rows.segments + expansion.left, on_placing);
  };
  if (work.row_nodes != nullptr) {
    return divide([&](uint32_t row) { return work.row_nodes[row]; },
                  [&](uint32_t node) { return node != static_cast<uint32_t>(expansion.left); });
  }
  const auto divide_by = [&](auto code_of) {
    divide(code_of, [&](uint32_t code) { return router.goes_right(code); });
  };
  const PageView& page = work.page;
  const bool copied = router.column.offset < work.copied_bytes;
  if (router.column.storage == Storage::kShorts && copied) {
    const auto* codes =
        reinterpret_cast<const uint16_t*>(work.by_column + page.column_copy_offset(router.column));
    return divide_by([&](uint32_t row) { return codes[row]; });
  }
  if (router.column.storage != Storage::kBytes) {
    return divide_by([&](uint32_t row) { return page.code(row, router.column); });
  }
  const uint8_t* codes = copied ? work.by_column + page.column_copy_offset(router.column)
                                : page.address(0, router.column);
  const uint32_t step = copied ? 1 : router.column.stride;
  divide_by([&](uint32_t row) { return codes[uint64_t{row} * step]; });
}

// The parents' chunks are laid end to end, and that line is cut into rows of `turns` places. The
// places are then taken column by column. This gives the chunk that a parent with the places
// [first, end) has at `place`, if it has its own chunks taken in order. All parents thus go through
// the page together, so that the codes which one fetches are in the cache for the others.
__device__ uint32_t chunk_at(uint32_t place, uint32_t first, uint32_t end, uint32_t turns) {
  const uint32_t turn = place % turns;
  const auto taken_before = [&](uint32_t limit) {
    return limit / turns * turn + lesser(limit % turns, turn);
  };
  return taken_before(end) - taken_before(first) + (place - first) / turns;
}

// The first blocks divide, and any others see to the opening. Blocks draw tickets for their next
// chunks, because with fixed shares they would drift apart and leave the children out of order.
template <int kChunk>
__global__ void __launch_bounds__(kBlock, lesser(kDividingBlocksEach, kMostThreadsEach / kBlock))
    divide_nodes(const __grid_constant__ Division work) {
  __shared__ uint32_t chunk_ends[kMostParents];
  __shared__ uint32_t next_tasks[2];
  await_earlier_kernels();
  const uint32_t blocks = gridDim.x - work.opening.blocks;
  if (blockIdx.x >= blocks) return work.opening.run(work.tree, blockIdx.x - blocks);
  block_running_sum(
      work.wave.size,
      [&](int32_t number) {
        return ceil_div<uint32_t>(plan_division(work, number, blockIdx.x == 0), kChunk);
      },
      [&](int32_t number, uint32_t end) { chunk_ends[number] = end; });
  __syncthreads();
  const uint32_t chunks = chunk_ends[work.wave.size - 1];
  const uint32_t turns = ceil_div(chunks, blocks);
  for (uint32_t task = blockIdx.x, parity = 0; task < turns * blocks; parity ^= 1) {
    // Each task draws one ticket, so the last sets the counter back to zero.
    const auto draw_next = [&] {
      if (threadIdx.x != kWarp) return;
      next_tasks[parity] = blocks + (turns > 1 ? atomicInc(work.tickets, turns * blocks - 1) : 0);
    };
    if (const uint32_t place = task % blocks * turns + task / blocks; place < chunks) {
      int32_t number = 0;
      for (int32_t span = work.wave.size; span > 1; span -= span / 2) {
        number += chunk_ends[number + span / 2 - 1] <= place ? span / 2 : 0;
      }
      const uint32_t first = number > 0 ? chunk_ends[number - 1] : 0;
      divide_part<kChunk>(work, work.wave.expansions[number],
                          chunk_at(place, first, chunk_ends[number], turns) * kChunk, draw_next);
    } else {
      draw_next();
      __syncthreads();
    }
    task = next_tasks[parity];
  }
}

}  // namespace

RowPartition::RowPartition(Gpu& gpu, const Page& page)
    : gpu_(gpu),
      page_(page.view()),
      arrays_(gpu, 2 * page.padded_rows(), Residence::kResident),
      tickets_(Buffer<uint32_t>::zeros(gpu, 1)) {
  segments_.grow(gpu, 2);
}

// Trees that grow side by side on one page share its copy. A copy that is in use has a partition,
// whose page is alive, so the page's address tells them apart.
void RowPartition::copy_columns(const Binning& binning) {
  static std::mutex mutex;
  static auto& copies = *new std::map<const void*, std::weak_ptr<const Buffer<uint8_t>>>;
  const std::lock_guard lock(mutex);
  std::erase_if(copies, [](const auto& entry) { return entry.second.expired(); });
  by_column_ = copies[page_.dense].lock();
  if (by_column_) return;
  const int64_t width = binning.column_copy_width();
  by_column_ = std::make_shared<const Buffer<uint8_t>>(gpu_, width * page_.padded_rows,
                                                       Residence::kResident);
  for (const ColumnBlock& block : binning.blocks) {
    if (block.offset >= width) break;
    gpu_.launch(copy_by_column, gpu_.grid_for(page_.rows), page_, block, by_column_->data());
  }
  gpu_.synchronize();
  copies[page_.dense] = by_column_;
}

void RowPartition::reset(GradientPlanes gradients, bool drops_rows) {
  const auto count = static_cast<uint32_t>(page_.rows);
  gpu_.launch_early(reset_segments, gpu_.grid_for(segments_.size()), segments_.data(),
                    segments_.size(),
                    drops_rows ? Segment{count, 0, 0, true} : Segment{0, count, Segment::kAllRows});
  if (!drops_rows) return;
  gpu_.launch_early(keep_rows_that_take_part, {ceil_div<uint32_t>(count, kLongChunk)}, rows(),
                    count, gradients);
}

void RowPartition::divide(const TreeView& tree, const WaveView& wave, int32_t node_count,
                          Opening opening, const int32_t* row_nodes) {
  const int64_t known = segments_.size();
  segments_.grow(gpu_, 1 + node_count);
  gpu_.fill_zero(segments_.data() + known, (segments_.size() - known) * sizeof(Segment));
  const int64_t most_blocks = kDividingBlocksEach * gpu_.multiprocessors();
  const bool is_long = page_.rows >= 2 * most_blocks * kLongChunk;
  for_each_slice(wave, kMostParents, [&](const WaveView& slice) {
    const int64_t most_chunks = page_.rows / (is_long ? kLongChunk : kShortChunk) + slice.size;
    const dim3 blocks(lesser(most_chunks, most_blocks) + opening.blocks);
    gpu_.launch_early(is_long ? divide_nodes<kLongChunk> : divide_nodes<kShortChunk>, {blocks},
                      Division{tree, slice, page_, by_column_ ? by_column_->data() : nullptr,
                               by_column_ ? by_column_->size() / page_.padded_rows : 0, rows(),
                               std::exchange(opening, {}), row_nodes, tickets_.data()});
  });
}

}  // namespace hornbeam::cuda
