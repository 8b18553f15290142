// Blocks sum rows into 32-bit counters in shared memory, and then add those to the 64-bit
// histograms. The rare addition that wraps a counter round passes its carry on at once, so the sums
// are exact for any number of rows.
#include <algorithm>

#include "backend/cuda/block.cuh"
#include "backend/cuda/histogram_builder.cuh"

namespace hornbeam::cuda {
namespace {

constexpr int kThreads = 1024;
constexpr int kSharedCells = kByteCodes * kGroupBytes;
constexpr size_t kSharedBytes = 2 * kSharedCells * sizeof(int32_t);

// Work is measured in rows. Emptying the counters after a node is worth this many.
constexpr int64_t kNodeCost = 1024;
constexpr int64_t kLeastBlockWork = 2048;

struct Work {
  TreeView tree;
  PageView page;
  GradientLayers gradients;
  const ColumnSet* sets;
  int32_t set_count;
  const HistogramJob* jobs;
  const int64_t* job_ends;
  int32_t job_count;
};

// Some rows of one node, for one column set and one layer of gradients.
struct Piece {
  const ColumnSet& set;
  const uint32_t* rows;
  uint32_t count;
  const int2* gradients;
  GradientSum* histogram;
  int64_t worth;

  __device__ void add(int32_t cell, int half, int64_t amount) const {
    add_atomically(half == 0 ? &histogram[cell].gradient : &histogram[cell].hessian,
                   amount * worth);
  }
};

// Gradients' counters, then hessians'.
extern __shared__ int32_t counters[];

// Negative if before + term wrapped round.
__device__ int32_t wrap_sign(int32_t before, int32_t term) {
  const auto after =
      static_cast<int32_t>(static_cast<uint32_t>(before) + static_cast<uint32_t>(term));
  return (before ^ after) & (term ^ after);
}

// cell_of(counter) is -1 for a counter that no cell needs.
template <class CellOf>
__device__ void count(const Piece& piece, uint32_t counter, int2 pair, CellOf cell_of) {
  const int32_t gradient_wrap = wrap_sign(atomicAdd(counters + counter, pair.x), pair.x);
  const int32_t hessian_wrap =
      wrap_sign(atomicAdd(counters + kSharedCells + counter, pair.y), pair.y);
  if (__builtin_expect((gradient_wrap | hessian_wrap) >= 0, 1)) return;
  const int32_t cell = cell_of(counter);
  if (cell < 0) return;
  constexpr int64_t kCarry = int64_t{1} << 32;
  if (gradient_wrap < 0) piece.add(cell, 0, pair.x < 0 ? -kCarry : kCarry);
  if (hessian_wrap < 0) piece.add(cell, 1, pair.y < 0 ? -kCarry : kCarry);
}

template <class CellOf>
__device__ void empty_counter(const Piece& piece, uint32_t counter, int half, CellOf cell_of) {
  const int32_t amount = counters[half * kSharedCells + counter];
  if (amount == 0) return;
  counters[half * kSharedCells + counter] = 0;
  if (const int32_t cell = cell_of(counter); cell >= 0) piece.add(cell, half, amount);
}

// Counters are laid out [code][bank]. A thread loads eight of a row's codes and starts at a byte of
// its own, so that a warp's 32 additions always fall into 32 banks, however skewed the codes. A
// group narrower than 32 bytes fills the banks with several copies.
struct ByteSweep {
  __device__ static void run(const Work& work, const Piece& piece) {
    constexpr int kRowsInFlight = 4;
    const uint32_t stride = piece.set.stride;
    const auto cell_of = [&](uint32_t counter) {
      const int32_t first = piece.set.first_cells[counter & (stride - 1)];
      return first < 0 || counter < kGroupBytes
                 ? -1
                 : first + static_cast<int32_t>(counter / kGroupBytes);
    };
    const uint32_t word_shift = stride / 16;  // log2 of the words in a row
    const uint32_t rows_per_step = kThreads >> word_shift;
    const uint64_t* words =
        reinterpret_cast<const uint64_t*>(work.page.group_at(piece.set.offset)) +
        (threadIdx.x & ((1 << word_shift) - 1));
    const uint32_t first_byte = threadIdx.x % kWarp / 4;
    const uint32_t first_bank = threadIdx.x % 4 * 8;
    for (uint32_t first = threadIdx.x >> word_shift; first < piece.count;
         first += kRowsInFlight * rows_per_step) {
      uint32_t rows[kRowsInFlight];
      uint64_t codes[kRowsInFlight];
      int2 pairs[kRowsInFlight];
#pragma unroll
      for (int i = 0; i < kRowsInFlight; ++i) {
        rows[i] = __ldg(piece.rows + lesser(first + i * rows_per_step, piece.count - 1));
      }
#pragma unroll
      for (int i = 0; i < kRowsInFlight; ++i) {
        codes[i] = __ldg(words + (size_t{rows[i]} << word_shift));
        pairs[i] = __ldg(piece.gradients + rows[i]);
      }
#pragma unroll
      for (int i = 0; i < kRowsInFlight; ++i) {
        if (first + i * rows_per_step >= piece.count) break;
#pragma unroll
        for (uint32_t step = 0; step < 8; ++step) {
          const uint32_t byte = step ^ first_byte;
          const uint32_t code = __byte_perm(codes[i], codes[i] >> 32, byte) & 0xff;
          count(piece, code * kGroupBytes + first_bank + byte, pairs[i], cell_of);
        }
      }
    }
    __syncthreads();
    // Eight neighbouring threads take four consecutive cells, so that their atomics travel
    // together.
    const uint32_t bank = threadIdx.x / 8 % kGroupBytes;
    for (uint32_t code = threadIdx.x / 256 * 4 + threadIdx.x % 8 / 2; code < kByteCodes;
         code += kThreads / 64) {
      empty_counter(piece, code * kGroupBytes + bank, threadIdx.x % 2, cell_of);
    }
  }
};

// Shorts and sparse rows, whose counters are a window on the cells.
struct WindowSweep {
  __device__ static void run(const Work& work, const Piece& piece) {
    const ColumnSet& set = piece.set;
    const int32_t first_cell = set.first_cell;
    const auto cell_of = [&](uint32_t counter) {
      return first_cell + static_cast<int32_t>(counter);
    };
    const uint32_t lanes = set.lanes;
    const uint32_t lane = threadIdx.x % lanes;
    const uint32_t rows_per_step = kThreads / lanes;
    const uint32_t end = threadIdx.x < rows_per_step * lanes ? piece.count : 0;
    for (uint32_t i = threadIdx.x / lanes; i < end; i += rows_per_step) {
      const int64_t row = piece.rows[i];
      const int2 pair = piece.gradients[row];
      const auto add = [&](int32_t cell) {
        if (cell - first_cell < kSharedCells) return count(piece, cell - first_cell, pair, cell_of);
        piece.add(cell, 0, pair.x);
        piece.add(cell, 1, pair.y);
      };
      if (set.storage == Storage::kSparse) {
        const int64_t row_end = work.page.row_starts[row + 1];
        for (int64_t at = work.page.row_starts[row] + lane; at < row_end; at += lanes) {
          add(static_cast<int32_t>(work.page.cells[at]));
        }
      } else if (const int32_t column_cell = set.first_cells[set.first_lane + lane];
                 column_cell >= 0) {
        const auto* codes =
            reinterpret_cast<const uint16_t*>(work.page.group_at(set.offset) + row * set.stride);
        if (const int32_t code = codes[set.first_lane + lane]; code > 0) add(column_cell + code);
      }
    }
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < 2 * kSharedCells; i += kThreads) {
      empty_counter(piece, i / 2, i % 2, cell_of);
    }
  }
};

// Lays the work of all layers, sets and nodes end to end, and gives each block an equal length.
template <class Sweep>
__global__ void __launch_bounds__(kThreads, 1) build(const __grid_constant__ Work work) {
  const int64_t per_sweep = work.job_ends[work.job_count - 1];
  const int64_t total = per_sweep * work.set_count * work.tree.planes() * work.gradients.limbs;
  const int64_t share = greater(kLeastBlockWork, ceil_div<int64_t>(total, gridDim.x));
  const int64_t end = lesser(total, (blockIdx.x + 1) * share);
  int64_t at = blockIdx.x * share;
  if (at >= end) return;
  for (int i = threadIdx.x; i < 2 * kSharedCells; i += kThreads) counters[i] = 0;
  while (at < end) {
    const auto sweep = static_cast<int32_t>(at / per_sweep);
    const int64_t in_sweep = at - sweep * per_sweep;
    // The barrier in here also keeps one piece's counting apart from the last one's emptying.
    const int32_t number = find_span(work.job_ends, work.job_count, in_sweep);
    const HistogramJob job = work.jobs[number];
    const int64_t left_in_job = work.job_ends[number] - in_sweep;
    const int64_t taken = lesser(left_in_job, end - at);
    at += taken;
    const int64_t first_row = greater<int64_t>(0, job.count - left_in_job);
    const int64_t end_row = job.count - (left_in_job - taken);
    if (first_row >= end_row) continue;
    const int32_t layer = sweep / work.set_count;
    Sweep::run(work, {work.sets[sweep % work.set_count], job.rows + first_row,
                      static_cast<uint32_t>(end_row - first_row), work.gradients.layer(layer),
                      work.tree.histogram(job.slot, work.gradients.plane_of(layer)),
                      work.gradients.worth_of(layer)});
  }
}

// A job for each child; those that are not built have no work.
__global__ void plan_jobs(NodeTable nodes, WaveView wave, PartitionView partition,
                          HistogramJob* jobs, int64_t* job_ends) {
  block_running_sum(
      2 * wave.size,
      [&](int32_t number) -> int64_t {
        const Expansion expansion = wave.expansions[number / 2];
        const int32_t node = expansion.left + number % 2;
        if (number % 2 >= expansion.children() || !nodes[node].built) return 0;
        const Segment segment = partition.segments[node];
        jobs[number] = {partition.rows(segment.array) + segment.begin, segment.size(),
                        nodes[node].slot};
        return segment.size() > 0 ? kNodeCost + segment.size() : 0;
      },
      [&](int32_t number, int64_t end) { job_ends[number] = end; });
}

// A group of shorts is cut into runs of columns that fit the counters.
void append_sets(const Binning& binning, const ColumnGroup& group,
                 std::span<const int32_t> tree_columns, std::vector<ColumnSet>& sets) {
  bool is_open = false;
  for (int32_t lane = 0; lane < group.columns; ++lane) {
    const int32_t index = binning.columns_of(group)[lane];
    if (!std::binary_search(tree_columns.begin(), tree_columns.end(), index)) continue;
    const BinnedColumn& column = binning.columns[index];
    if (!is_open || (group.storage == Storage::kShorts &&
                     column.first_cell + column.bins - sets.back().first_cell >= kSharedCells)) {
      sets.push_back({group.storage, group.stride, group.offset, column.first_cell, lane});
      std::fill_n(sets.back().first_cells, kGroupBytes, -1);
      is_open = true;
    }
    sets.back().first_cells[lane] = column.first_cell;
    sets.back().lanes = lane + 1 - sets.back().first_lane;
  }
}

}  // namespace

HistogramBuilder::HistogramBuilder(Gpu& gpu) : gpu_(gpu) {
  const CurrentGpu current(gpu.device().cuda_ordinal);
  for (const auto kernel : {build<ByteSweep>, build<WindowSweep>}) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes),
          "reserving shared memory");
  }
}

void HistogramBuilder::use_columns(const Binning& binning, std::span<const int32_t> tree_columns) {
  constexpr int32_t kLanesPerSparseRow = 8;
  std::vector<ColumnSet> sets;
  for (const ColumnGroup& group : binning.groups) append_sets(binning, group, tree_columns, sets);
  if (binning.parts_holding(tree_columns).sparse) {
    sets.push_back({Storage::kSparse, 0, 0, binning.first_sparse_cell, 0, kLanesPerSparseRow});
  }
  byte_sets_ =
      static_cast<int32_t>(std::count_if(sets.begin(), sets.end(), [](const ColumnSet& set) {
        return set.storage == Storage::kBytes;
      }));
  other_sets_ = static_cast<int32_t>(sets.size()) - byte_sets_;
  gpu_.upload<ColumnSet>(sets, sets_);
}

void HistogramBuilder::add(const TreeView& tree, const WaveView& wave,
                           const PartitionView& partition, GradientLayers gradients) {
  jobs_.ensure(gpu_, 2 * wave.size);
  job_ends_.ensure(gpu_, 2 * wave.size);
  gpu_.launch(plan_jobs, {1}, tree.nodes, wave, partition, jobs_.data(), job_ends_.data());
  const auto launch = [&](auto kernel, const ColumnSet* sets, int32_t count) {
    if (count == 0) return;
    gpu_.launch(kernel, {dim3(gpu_.multiprocessors()), kThreads, kSharedBytes},
                Work{tree, partition.page, gradients, sets, count, jobs_.data(), job_ends_.data(),
                     2 * wave.size});
  };
  launch(build<ByteSweep>, sets_.data(), byte_sets_);
  launch(build<WindowSweep>, sets_.data() + byte_sets_, other_sets_);
}

}  // namespace hornbeam::cuda
