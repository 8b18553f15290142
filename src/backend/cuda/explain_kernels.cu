// A thread takes one row through a share of the walks. By cover, all threads of a warp follow the
// same steps, so each split is read once for 32 rows and nothing diverges.
#include <algorithm>
#include <optional>

#include "backend/cuda/explain_kernels.h"
#include "backend/cuda/gpu_arrays.cuh"
#include "backend/cuda/page_window.cuh"
#include "backend/cuda/resident.cuh"
#include "base/caller.h"
#include "compute/explain/row_walks.h"

namespace hornbeam::cuda {
namespace {

constexpr int kWalkThreads = 64;
constexpr int64_t kMostSharedScratch = 48 << 10;
constexpr int64_t kMostGlobalScratch = 256 << 20;

struct WalkingThread {
  using Held = ExplainedSplit;
  static constexpr bool kPointsInVector = false;

  __device__ static void add(int64_t* sum, int64_t units) {
    if (units != 0) add_atomically(sum, units);
  }
};

struct WalkPlan {
  int32_t walks;
  int32_t shares;  // the walks are dealt out to them in turn
  int32_t levels;
  int64_t row_blocks;
  AtPoints* scratch;  // null if it fits in shared memory
  int64_t block_cells;
};

template <Attribution kAttribution, bool kPairs, bool kShared>
__global__ void __launch_bounds__(kWalkThreads)
    walk_rows(const __grid_constant__ ExplainPass pass, const WalkPlan plan) {
  extern __shared__ AtPoints walk_scratch[];
  AtPoints* scratch = kShared ? walk_scratch : plan.scratch + blockIdx.x * plan.block_cells;
  for (int64_t task = blockIdx.x; task < plan.row_blocks * plan.shares; task += gridDim.x) {
    const int64_t index = task / plan.shares * kWalkThreads + threadIdx.x;
    if (index >= pass.rows) return;
    const OneRow<WalkingThread> row(pass, pass.values.of(index), pass.sums.of(index), scratch,
                                    plan.levels, threadIdx.x, kWalkThreads);
    for (int32_t walk = task % plan.shares; walk < plan.walks; walk += plan.shares) {
      walk_row<kAttribution, kPairs>(pass, pass.trees.walks[walk], row);
    }
  }
}

template <class Source>
__global__ void read_into_tiles(const TileWriter writer, const Source source, int64_t rows) {
  for (const int64_t row : each_index(rows)) writer.write(row, source);
}

__global__ void write_explanations(const ResultWriter writer, int64_t rows) {
  for (const int64_t index : each_index(rows * (writer.used_count + 1))) {
    writer.write(index % rows, index / rows);
  }
}

class GpuExplainKernels final : public ExplainKernels {
 public:
  explicit GpuExplainKernels(Gpu& gpu) : gpu_(gpu), arrays_(gpu) {}

  Memory& memory() const override { return gpu_; }
  Arrays& arrays() override { return arrays_; }
  RunSize best_run_size() const override { return {1 << 20, 256 << 20}; }

  void read(const TileWriter& writer, const Batch& batch) override {
    if (batch.sparse) return read_rows(writer, batch.rows, *batch.sparse);
    read_rows(writer, batch.rows, ResidentBatch(gpu_, batch).view().columns);
  }

  void read(const TileWriter& writer, const BinnedMatrix& matrix, const Page& page,
            const PageParts& parts, int64_t first_row, int64_t rows) override {
    if (!binning_ || binning_->host != matrix.binning) binning_.emplace(gpu_, matrix.binning);
    PageWindow window(gpu_);
    const PageView shown = window.show(*matrix.binning, page, parts);
    read_rows(writer, rows, TileWriter::PageRows{shown, binning_->view(), first_row});
  }

  // In launches short enough for an interrupt to be noticed between them.
  void add(const ExplainPass& whole, std::span<const Walk> walks) override {
    constexpr int64_t kMostEffort = int64_t{1} << 35;
    ExplainPass pass = whole;
    while (true) {
      size_t count = 0;
      for (int64_t effort = 0; count < walks.size() && effort <= kMostEffort / pass.rows; ++count) {
        effort += effort_of(pass, walks[count]);
      }
      launch(pass, walks.first(count));
      walks = walks.subspan(count);
      if (walks.empty()) return;
      pass.trees.walks += count;
      gpu_.synchronize();
      poll_interrupt();
    }
  }

  void write(const ResultWriter& writer, int64_t rows) override {
    gpu_.launch(write_explanations, gpu_.grid_for(rows * (writer.used_count + 1)), writer, rows);
  }

 private:
  template <class Source>
  void read_rows(const TileWriter& writer, int64_t rows, const Source& source) {
    gpu_.launch(read_into_tiles<Source>, gpu_.grid_for(rows), writer, source, rows);
  }

  void launch(const ExplainPass& pass, std::span<const Walk> walks) {
    constexpr int64_t kTasksPerProcessor = 512;
    WalkPlan plan{.walks = static_cast<int32_t>(walks.size())};
    for (const Walk& walk : walks) plan.levels = greater(plan.levels, walk.levels);
    plan.row_blocks = ceil_div<int64_t>(pass.rows, kWalkThreads);
    plan.shares = static_cast<int32_t>(lesser<int64_t>(
        plan.walks, ceil_div(kTasksPerProcessor * gpu_.multiprocessors(), plan.row_blocks)));
    const int64_t block_bytes = row_scratch_bytes(pass, plan.levels) * kWalkThreads;
    const bool shared = block_bytes <= kMostSharedScratch;
    int64_t blocks = plan.row_blocks * plan.shares;
    if (!shared) {
      int64_t room = kMostGlobalScratch;
      if (const Budget* budget = Budget::current()) room = lesser(room, budget->share(gpu_) / 4);
      blocks = clamped<int64_t>(room / block_bytes, 1, blocks);
      plan.block_cells = block_bytes / int64_t{sizeof(AtPoints)};
      scratch_.ensure(gpu_, blocks * plan.block_cells);
      plan.scratch = scratch_.data();
    }
    const Grid grid{static_cast<unsigned>(blocks), kWalkThreads,
                    static_cast<size_t>(shared ? block_bytes : 0)};
    with_walk_kind(pass, [&]<Attribution kAttribution, bool kPairs>() {
      gpu_.launch(
          shared ? walk_rows<kAttribution, kPairs, true> : walk_rows<kAttribution, kPairs, false>,
          grid, pass, plan);
    });
  }

  Gpu& gpu_;
  GpuArrays arrays_;
  std::optional<ResidentBinning> binning_;
  Buffer<AtPoints> scratch_;
};

}  // namespace

std::unique_ptr<ExplainKernels> make_explain_kernels(int ordinal) {
  return std::make_unique<GpuExplainKernels>(Gpu::numbered(ordinal));
}

}  // namespace hornbeam::cuda
