#include <optional>

#include "backend/cuda/cuda_backend.h"
#include "backend/cuda/gpu_arrays.cuh"
#include "backend/cuda/kernels.cuh"
#include "backend/cuda/page_window.cuh"
#include "compute/packed_forest.h"
#include "compute/tree_builder.h"
#include "compute/value_sample.h"

namespace hornbeam::cuda {
namespace {

__global__ void copy_columns_kernel(BatchView batch, int32_t columns, float* planes,
                                    int64_t plane_stride) {
  for (const int64_t row : each_index(batch.rows)) {
    for (int32_t column = 0; column < columns; ++column) {
      planes[column * plane_stride + row] = batch.columns[column].at(row);
    }
  }
}

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(Gpu& gpu) : gpu_(gpu), arrays_(gpu) {}

  Memory& memory() const override { return gpu_; }
  Arrays& arrays() override { return arrays_; }

  void copy_columns(const Batch& batch, float* planes, int64_t plane_stride) override {
    gpu_.launch(copy_columns_kernel, gpu_.grid_for(batch.rows), ResidentBatch(gpu_, batch).view(),
                static_cast<int32_t>(batch.columns.size()), planes, plane_stride);
  }

  std::unique_ptr<ValueSample> make_sample(const SamplePlan& plan) override {
    return cuda::make_sample(gpu_, plan);
  }

  std::unique_ptr<Binner> make_binner(std::shared_ptr<const Binning> binning) override {
    return cuda::make_binner(gpu_, std::move(binning));
  }

  std::unique_ptr<TreeBuilder> make_tree_builder(const BinnedMatrix& matrix) override {
    return cuda::make_tree_builder(gpu_, matrix);
  }

  void predict(const ForestPass& pass, const Batch& batch) override {
    cuda::predict(gpu_, pass, batch);
  }

  void predict(const ForestPass& pass, const BinnedMatrix& matrix, const Page& page) override {
    if (!binning_ || binning_->host != matrix.binning) binning_.emplace(gpu_, matrix.binning);
    PageWindow window(gpu_);
    PageParts parts;
    if (!window.is_resident(page))
      parts = matrix.binning->parts_holding(pass.forest->used_columns());
    cuda::predict(gpu_, pass, *binning_, window.show(*matrix.binning, page, parts));
  }

 private:
  Gpu& gpu_;
  GpuArrays arrays_;
  std::optional<ResidentBinning> binning_;  // evaluation sets use the same one every round
};

}  // namespace

std::unique_ptr<Backend> make_backend(int ordinal) {
  return std::make_unique<CudaBackend>(Gpu::numbered(ordinal));
}

}  // namespace hornbeam::cuda
