#include "backend/cuda/gpu_arrays.cuh"
#include "backend/cuda/kernels.cuh"

namespace hornbeam::cuda {
namespace {

// A thread writes one row of a column block, eight bytes at a time. A warp then searches one
// column's edges together, which keeps those loads to a few cache lines.
__global__ void bin_blocks(const __grid_constant__ EntryBinner job, const ColumnBlock* blocks,
                           int32_t block_count, const int32_t* dense_columns) {
  for (int32_t number = blockIdx.y; number < block_count; number += gridDim.y) {
    const ColumnBlock block = blocks[number];
    const int32_t per_word = block.storage == Storage::kBytes ? 8 : 4;
    for (const int64_t row : each_index(job.batch.rows)) {
      auto* words = reinterpret_cast<uint64_t*>(job.page.block_at(block.offset) +
                                                (job.first_page_row + row) * block.stride);
      for (int32_t word = 0; word < block.stride / 8; ++word) {
        const int32_t end =
            job.batch.is_sparse() ? 0 : lesser((word + 1) * per_word, block.columns);
        uint64_t codes = 0;
        for (int32_t lane = word * per_word; lane < end; ++lane) {
          const int32_t index = dense_columns[block.first_dense + lane];
          const BinnedColumn& column = job.binning.columns[index];
          const uint64_t code =
              code_of(job.batch.columns[index].at(row), column, job.binning.edges);
          codes |= code << (8 * (column.byte % 8));
        }
        words[word] = codes;
      }
    }
  }
}

__global__ void count_entries(const __grid_constant__ EntryBinner job, int64_t* counts) {
  for (const int64_t row : each_index(job.batch.rows)) {
    int64_t count = 0;
    job.bin(row, [&](uint32_t) { ++count; });
    if (counts != nullptr) counts[row] = count;
  }
}

__global__ void write_entries(const __grid_constant__ EntryBinner job, const int64_t* row_starts,
                              uint32_t* cells) {
  for (const int64_t row : each_index(job.batch.rows)) {
    uint32_t* next = cells + row_starts[row];
    job.bin(row, [&](uint32_t cell) { *next++ = cell; });
  }
}

class GpuBinner final : public Binner {
 public:
  GpuBinner(Gpu& gpu, std::shared_ptr<const Binning> binning)
      : gpu_(gpu),
        binning_(gpu, std::move(binning)),
        blocks_(gpu.upload(binning_.host->blocks)),
        dense_columns_(gpu.upload(binning_.host->dense_columns)),
        sparse_columns_(gpu.upload(binning_.host->sparse_columns)) {}

  SparseCodes bin(const Batch& batch, const PageView& page, int64_t first_row) override {
    const ResidentBatch resident(gpu_, batch);
    const EntryBinner job{
        resident.view(), binning_.view(), sparse_columns_.data(), sparse_columns_.size(), page,
        first_row};
    gpu_.launch(bin_blocks, gpu_.grid_for(batch.rows, lesser<int64_t>(blocks_.size(), 1024)), job,
                blocks_.data(), static_cast<int32_t>(blocks_.size()), dense_columns_.data());
    const Grid grid = gpu_.grid_for(batch.rows);
    if (sparse_columns_.empty()) {
      if (batch.sparse) gpu_.launch(count_entries, grid, job, nullptr);
      return {};
    }
    const auto row_starts = Buffer<int64_t>::zeros(gpu_, batch.rows + 1);
    gpu_.launch(count_entries, grid, job, row_starts.data() + 1);
    GpuArrays(gpu_).running_sum(row_starts.data(), row_starts.size());
    const Buffer<uint32_t> cells(gpu_, row_starts.to_host(batch.rows, 1)[0]);
    gpu_.launch(write_entries, grid, job, row_starts.data(), cells.data());
    return {row_starts, cells};
  }

 private:
  Gpu& gpu_;
  ResidentBinning binning_;
  Buffer<ColumnBlock> blocks_;
  Buffer<int32_t> dense_columns_;
  Buffer<int32_t> sparse_columns_;
};

}  // namespace

std::unique_ptr<Binner> CudaBackend::make_binner(std::shared_ptr<const Binning> binning) {
  return std::make_unique<GpuBinner>(gpu_, std::move(binning));
}

}  // namespace hornbeam::cuda
