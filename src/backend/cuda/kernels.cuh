#pragma once

#include "backend/cuda/gpu_arrays.cuh"
#include "backend/cuda/resident.cuh"
#include "compute/backend.h"

namespace hornbeam::cuda {

// Each method is defined beside its kernels.
class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(Gpu& gpu) : gpu_(gpu), arrays_(gpu) {}

  Memory& memory() const override { return gpu_; }
  Arrays& arrays() override { return arrays_; }
  void copy_columns(const Batch& batch, float* planes, int64_t plane_stride) override;
  std::unique_ptr<ValueSample> make_sample(const SamplePlan& plan) override;
  std::unique_ptr<Binner> make_binner(std::shared_ptr<const Binning> binning) override;
  std::unique_ptr<TreeBuilder> make_tree_builder(const BinnedMatrix& matrix) override;
  void predict(const ForestPass& pass, const Batch& batch) override;
  void predict(const ForestPass& pass, const BinnedMatrix& matrix, const Page& page) override;

 private:
  Gpu& gpu_;
  GpuArrays arrays_;
  std::optional<ResidentBinning> binning_;  // evaluation sets use the same one every round
};

}  // namespace hornbeam::cuda
