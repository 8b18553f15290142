#pragma once

#include "backend/cuda/gpu_arrays.cuh"
#include "backend/cuda/resident.cuh"
#include "base/threads.h"
#include "compute/backend.h"
#include "compute/device_link.h"

namespace hornbeam::cuda {

// Each method is defined beside its kernels.
class CudaBackend final : public Backend {
 public:
  CudaBackend(Gpu& gpu, int threads) : gpu_(gpu), threads_(threads), arrays_(gpu) {}

  Memory& memory() const override { return gpu_; }
  Arrays& arrays() override { return arrays_; }
  int64_t trees_at_once(const BinnedMatrix& matrix, int64_t trees) const override;
  void copy_columns(const Batch& batch, float* planes, int64_t plane_stride) override;
  std::unique_ptr<ValueSample> make_sample(const SamplePlan& plan) override;
  std::unique_ptr<Binner> make_binner(std::shared_ptr<const Binning> binning) override;
  std::unique_ptr<TreeBuilder> make_tree_builder(const BinnedMatrix& matrix) override;
  void predict(const ForestPass& pass, const Batch& batch) override;
  void predict(const ForestPass& pass, const BinnedMatrix& matrix, const Page& page) override;

 private:
  Gpu& gpu_;
  Threads threads_;
  GpuArrays arrays_;
  std::optional<ResidentBinning> binning_;  // evaluation sets use the same one every round
};

// Loads NCCL only when asked for its obstacle: HORNBEAM_NCCL_LIBRARY, or else libnccl.so.2.
std::unique_ptr<DeviceLink> make_nccl_link(Gpu& gpu);

}  // namespace hornbeam::cuda
