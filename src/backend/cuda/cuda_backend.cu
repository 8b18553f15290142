
#include "backend/cuda/cuda_backend.h"
#include "backend/cuda/kernels.cuh"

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

}  // namespace

void CudaBackend::copy_columns(const Batch& batch, float* planes, int64_t plane_stride) {
  gpu_.launch(copy_columns_kernel, gpu_.grid_for(batch.rows), ResidentBatch(gpu_, batch).view(),
              static_cast<int32_t>(batch.columns.size()), planes, plane_stride);
}

std::unique_ptr<Backend> make_backend(int ordinal, int threads) {
  return std::make_unique<CudaBackend>(Gpu::numbered(ordinal), threads);
}

}  // namespace hornbeam::cuda
