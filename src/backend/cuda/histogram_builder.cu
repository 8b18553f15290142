#include <algorithm>
#include <bit>

#include "backend/cuda/block.cuh"
#include "backend/cuda/byte_sweep.cuh"
#include "backend/cuda/histogram_builder.cuh"
#include "backend/cuda/short_sweep.cuh"
#include "backend/cuda/wave.cuh"
#include "backend/cuda/window_sweep.cuh"

namespace hornbeam::cuda {
namespace {

// Work is measured in rows. Emptying the counters after a node is worth a sweep's kNodeCost.
constexpr int64_t kLeastBlockWork = 1024;

// Each sweep over sparse rows reads them again, so beyond this many, global atomics are cheaper.
constexpr int32_t kMostSparseWindows = 2;

// With more, the blocks of one sweep are too few to share out among nodes.
constexpr int32_t kMostPacedSweeps = 4;

struct Sweeps {
  TreeView tree;
  WaveView wave;
  PageView page;
  NodeRows rows;
  GradientPlanes gradients;
  const ColumnSet* sets;
  int32_t set_count;
  int32_t counters;
  uint32_t lanes_per_sparse_row;
  uint32_t* progress;  // see Pace
};

// A child's rows, and where they end when the work of all children is laid end to end.
struct Job {
  Segment segment;
  int32_t slot;
  uint32_t end;
};

// Children that are not built have no work.
__device__ Job job_of(const Sweeps& work, int32_t child, uint32_t end = 0) {
  if (child >= 2 * work.wave.size) return {};
  const Expansion expansion = work.wave.expansions[child / 2];
  if (child % 2 >= expansion.children()) return {};
  const int32_t node = expansion.left + child % 2;
  const Job job{work.rows.segments[node], work.tree.nodes[node].slot, end};
  return work.tree.nodes[node].built ? job : Job{};
}

// A sweep is one limb of one plane, for one set.
template <class Limb>
__device__ Piece<Limb> piece_of(const Sweeps& work, int32_t sweep, const Job& job,
                                uint32_t first_row, uint32_t end_row) {
  const int32_t layer = sweep / work.set_count;
  const int32_t plane = layer / Limb::kCount;
  return {work.sets[sweep % work.set_count],
          work.rows.list(job.segment, first_row),
          end_row - first_row,
          work.gradients.plane(plane),
          {work.tree.scales[plane], layer % Limb::kCount},
          work.tree.histogram(job.slot, plane)};
}

__device__ void start_counters(const Sweeps& work) {
  for (int32_t i = kSpareCounters + threadIdx.x; i < work.counters; i += kSweepThreads) {
    counters[i] = kZero;
  }
  await_earlier_kernels();
}

// Each thread looks after one child. Its job takes [begin, end) of a sweep's `length`.
struct JobSpan {
  uint32_t begin;
  uint32_t end;
  uint32_t length;
};

__device__ JobSpan plan_jobs(const Sweeps& work, uint32_t node_cost) {
  const uint32_t rows = job_of(work, threadIdx.x).segment.size;
  const uint32_t mine = rows > 0 ? node_cost + rows : 0;
  const uint32_t in_warp = warp_running_sum(mine);
  if (threadIdx.x % kWarp == kWarp - 1) counters[threadIdx.x / kWarp] = in_warp;
  __syncthreads();
  static_assert(kSweepThreads == kWarp * kWarp);
  const uint32_t warp_ends = warp_running_sum<uint32_t>(counters[threadIdx.x % kWarp]);
  const uint32_t end =
      __shfl_sync(kAllLanes, warp_ends, threadIdx.x / kWarp) - of_last_lane(in_warp) + in_warp;
  __syncthreads();
  return {end - mine, end, of_last_lane(warp_ends)};
}

// The barriers in here also keep one piece's counting apart from the last one's emptying.
__device__ Job job_at(const Sweeps& work, const JobSpan& span, uint32_t position) {
  static_assert(sizeof(Job) <= kSpareCounters * sizeof(int32_t));
  Job& shared = *reinterpret_cast<Job*>(counters);
  if (span.begin <= position && position < span.end) shared = job_of(work, threadIdx.x, span.end);
  __syncthreads();
  const Job job = shared;
  __syncthreads();
  return job;
}

// Lays the work of all limbs, sets and nodes end to end, and gives each block an equal length.
template <class Sweep, class Limb>
__global__ void __launch_bounds__(kSweepThreads, 1) build(const __grid_constant__ Sweeps work) {
  start_counters(work);
  const JobSpan span = plan_jobs(work, Sweep::kNodeCost);
  const int64_t total = int64_t{span.length} * work.set_count * work.tree.planes() * Limb::kCount;
  const int64_t share = greater(kLeastBlockWork, ceil_div<int64_t>(total, gridDim.x));
  const int64_t start = blockIdx.x * share;
  if (start >= total) return;
  auto sweep = static_cast<int32_t>(start / span.length);
  auto position = static_cast<uint32_t>(start - int64_t{sweep} * span.length);
  for (int64_t left = lesser(share, total - start); left > 0;) {
    const Job job = job_at(work, span, position);
    const uint32_t left_in_job = job.end - position;
    const auto taken = static_cast<uint32_t>(lesser<int64_t>(left_in_job, left));
    const int64_t first_row = greater<int64_t>(0, int64_t{job.segment.size} - left_in_job);
    const int64_t end_row = int64_t{job.segment.size} - (left_in_job - taken);
    if (first_row < end_row) {
      const Piece<Limb> piece = piece_of<Limb>(work, sweep, job, first_row, end_row);
      if constexpr (std::is_same_v<Sweep, WindowSweep>) {
        Sweep::run(work.page, piece, work.lanes_per_sparse_row);
      } else {
        Sweep::run(work.page, piece);
      }
    }
    left -= taken;
    position += taken;
    if (position == span.length) position = 0, ++sweep;
  }
}

// A row of blocks for each sweep, and in it whole blocks for each node. See Pace.
template <class Sweep>
__global__ void __launch_bounds__(kSweepThreads, 1)
    build_at_one_pace(const __grid_constant__ Sweeps work) {
  start_counters(work);
  __syncthreads();
  PacedShare share(job_of(work, threadIdx.x).segment.size, blockIdx.x, gridDim.x);
  if (share.child < 0) return;
  share.pace.blocks *= gridDim.y;
  share.pace.progress = work.progress;
  const Job job = job_of(work, share.child);
  Sweep::run(work.page, piece_of<NarrowLimb>(work, blockIdx.y, job, 0, job.segment.size),
             share.pace);
}

ColumnSet empty_set(Storage storage, int32_t stride, int64_t offset) {
  ColumnSet set{storage, stride, offset};
  std::fill_n(set.first_cells, kColumnBlockBytes, -1);
  return set;
}

// All of a column block's used columns, for a ByteSweep or a ShortSweep.
ColumnSet whole_set(const Binning& binning, const ColumnBlock& block,
                    const std::vector<bool>& is_used) {
  ColumnSet set = empty_set(block.storage, block.stride, block.offset);
  for (int32_t lane = 0; lane < block.columns; ++lane) {
    const int32_t index = binning.columns_of(block)[lane];
    if (!is_used[index]) continue;
    set.first_cells[lane] = binning.columns[index].first_cell;
    set.cells = greater(set.cells, binning.columns[index].bins + 1);
  }
  return set;
}

// A column block of shorts is cut into runs of columns that fit a window.
void append_window_sets(const Binning& binning, const ColumnBlock& block,
                        const std::vector<bool>& is_used, int32_t window,
                        std::vector<ColumnSet>& sets) {
  bool is_open = false;
  for (int32_t lane = 0; lane < block.columns; ++lane) {
    const int32_t index = binning.columns_of(block)[lane];
    if (!is_used[index]) continue;
    const BinnedColumn& column = binning.columns[index];
    const int32_t end_cell = column.first_cell + column.bins + 1;
    if (!is_open || end_cell - sets.back().first_cell > window) {
      sets.push_back(empty_set(block.storage, block.stride, block.offset));
      sets.back().first_cell = column.first_cell;
      sets.back().first_lane = lane;
      sets.back().takes_later_cells = true;
      is_open = true;
    }
    ColumnSet& set = sets.back();
    set.first_cells[lane] = column.first_cell;
    set.lanes = lane + 1 - set.first_lane;
    set.cells = lesser(window, end_cell - set.first_cell);
  }
}

void append_packed_sets(const Binning& binning, const PackedColumns& packed,
                        std::vector<ColumnSet>& sets) {
  for (const PackedColumns::Block& block : packed.blocks()) {
    sets.push_back(empty_set(Storage::kBytes, block.stride, block.offset));
    std::ranges::transform(block.columns, sets.back().first_cells,
                           [&](int32_t index) { return binning.columns[index].first_cell; });
  }
}

void append_sparse_sets(const Binning& binning, int32_t window, std::vector<ColumnSet>& sets) {
  const int32_t cells = binning.cells() - binning.first_sparse_cell;
  const int32_t count = lesser(ceil_div(cells, window), kMostSparseWindows);
  const int32_t width = lesser(window, ceil_div(cells, count));
  for (int32_t number = 0; number < count; ++number) {
    ColumnSet& set = sets.emplace_back(empty_set(Storage::kSparse, 0, 0));
    set.first_cell = binning.first_sparse_cell + number * width;
    set.cells = lesser(width, cells - number * width);
    set.takes_later_cells = number + 1 == count;
  }
}

uint32_t lanes_per_sparse_row(const Page& page) {
  constexpr int64_t kCellsPerLane = 12;
  const int64_t lanes = clamped<int64_t>(page.cells.size() / page.rows / kCellsPerLane, 1, kWarp);
  return std::bit_floor(static_cast<uint32_t>(lanes));
}

}  // namespace

HistogramBuilder::HistogramBuilder(Gpu& gpu, const BinnedMatrix& matrix)
    : gpu_(gpu), matrix_(matrix), packed_(gpu, matrix), progress_(Buffer<uint32_t>::zeros(gpu, 1)) {
  const CurrentGpu current(gpu.device().cuda_ordinal);
  for (const auto kernel :
       {build<ByteSweep, NarrowLimb>, build<ByteSweep, WideLimb>, build<ShortSweep, NarrowLimb>,
        build<ShortSweep, WideLimb>, build<WindowSweep, NarrowLimb>, build<WindowSweep, WideLimb>,
        build_at_one_pace<ByteSweep>, build_at_one_pace<ShortSweep>}) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               gpu.shared_bytes_per_block()),
          "reserving shared memory");
  }
}

void HistogramBuilder::use_columns(std::span<const int32_t> tree_columns, bool is_resident) {
  const Binning& binning = *matrix_.binning;
  const int32_t window = WindowSweep::cells_in(gpu_.shared_bytes_per_block());
  std::vector<bool> is_used(binning.columns.size());
  for (const int32_t index : tree_columns) is_used[index] = true;
  if (is_resident) packed_.use_columns(tree_columns);

  std::vector<ColumnSet> sets[kSweepKinds];
  append_packed_sets(binning, packed_, sets[kBytes]);
  for (const ColumnBlock& block : binning.blocks) {
    const ColumnSet whole = whole_set(binning, block, is_used);
    if (whole.cells == 0) continue;
    if (block.storage == Storage::kBytes) {
      if (!packed_.is_in_use()) sets[kBytes].push_back(whole);
    } else if (ShortSweep::counters_for(whole.cells) <= gpu_.shared_bytes_per_block() / 4) {
      sets[kShorts].push_back(whole);
    } else {
      append_window_sets(binning, block, is_used, window, sets[kWindows]);
    }
  }
  if (std::ranges::any_of(binning.sparse_columns, [&](int32_t index) { return is_used[index]; })) {
    append_sparse_sets(binning, window, sets[kWindows]);
  }
  std::vector<ColumnSet> all;
  for (int kind = 0; kind < kSweepKinds; ++kind) {
    spans_[kind] = {static_cast<int32_t>(all.size()), static_cast<int32_t>(sets[kind].size()), 0};
    for (const ColumnSet& set : sets[kind]) {
      spans_[kind].most_cells = greater(spans_[kind].most_cells, set.cells);
      all.push_back(set);
    }
  }
  gpu_.upload<ColumnSet>(all, sets_);
}

void HistogramBuilder::add(const TreeView& tree, const WaveView& wave, size_t page_number,
                           const PageView& page, NodeRows rows, GradientPlanes gradients,
                           bool wide) {
  const uint32_t lanes = lanes_per_sparse_row(matrix_.pages[page_number]);
  // Pacing pays where several nodes have rows on a page that is too large for the cache.
  const int64_t page_bytes = matrix_.pages[page_number].bytes() + page.rows * sizeof(GradientPair);
  const bool may_pace = !wide && !gpu_.is_shared() && wave.most_built > 1 &&
                        2 * wave.size <= PacedShare::kMostChildren &&
                        page_bytes > 2 * int64_t{gpu_.cache_bytes()};
  using Kernel = void (*)(Sweeps);
  const auto launch = [&](Kernel kernel, Kernel paced, const PageView& codes, const SetSpan& span,
                          int32_t counters) {
    if (span.count == 0) return;
    const int32_t sweeps = span.count * tree.planes();
    dim3 blocks(gpu_.multiprocessors());
    // With more nodes, too many of their blocks would have little to do.
    if (may_pace && paced != nullptr && sweeps <= kMostPacedSweeps &&
        3 * wave.most_built <= 2 * (blocks.x / sweeps)) {
      kernel = paced;
      counters = greater(counters, PacedShare::kCounters);
      blocks = dim3(blocks.x / sweeps, sweeps);
    }
    for_each_slice(wave, kSweepThreads / 2, [&](const WaveView& slice) {
      gpu_.launch_early(kernel, {blocks, kSweepThreads, counters * sizeof(int32_t)},
                        Sweeps{tree, slice, codes, rows, gradients, sets_.data() + span.first,
                               span.count, counters, lanes, progress_.data()});
    });
  };
  launch(wide ? build<ByteSweep, WideLimb> : build<ByteSweep, NarrowLimb>,
         build_at_one_pace<ByteSweep>, packed_.is_in_use() ? packed_.view(page_number) : page,
         spans_[kBytes], ByteSweep::kCounters);
  launch(wide ? build<ShortSweep, WideLimb> : build<ShortSweep, NarrowLimb>,
         build_at_one_pace<ShortSweep>, page, spans_[kShorts],
         ShortSweep::counters_for(spans_[kShorts].most_cells));
  launch(wide ? build<WindowSweep, WideLimb> : build<WindowSweep, NarrowLimb>, nullptr, page,
         spans_[kWindows], WindowSweep::counters_for(spans_[kWindows].most_cells));
}

}  // namespace hornbeam::cuda
