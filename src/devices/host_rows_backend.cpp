#include <utility>

#include "backend/cpu/cpu_backend.h"
#include "backend/cuda/cuda_backend.h"
#include "compute/tree_builder.h"
#include "compute/value_sample.h"
#include "devices/environment.h"

namespace hornbeam {
namespace {

// Grows trees on a GPU and does all else on the CPU, so that what is kept for each row lies on the
// host, from where it can be paged to the disk.
class HostRowsBackend final : public Backend {
 public:
  HostRowsBackend(Device gpu, int threads)
      : cpu_(cpu::make_backend(threads)), gpu_(cuda::device_memory(gpu.cuda_ordinal)) {}

  Memory& tree_memory() const override { return gpu_; }

  std::unique_ptr<TreeBuilder> make_tree_builder(const BinnedMatrix& matrix) override {
    return cuda::make_tree_builder_for_host_rows(gpu_.device().cuda_ordinal, matrix);
  }

  Memory& memory() const override { return cpu_->memory(); }
  Arrays& arrays() override { return cpu_->arrays(); }

  void copy_columns(const Batch& batch, float* planes, int64_t plane_stride) override {
    cpu_->copy_columns(batch, planes, plane_stride);
  }

  std::unique_ptr<ValueSample> make_sample(const SamplePlan& plan) override {
    return cpu_->make_sample(plan);
  }

  std::unique_ptr<Binner> make_binner(std::shared_ptr<const Binning> binning) override {
    return cpu_->make_binner(std::move(binning));
  }

  void predict(const ForestPass& pass, const Batch& batch) override { cpu_->predict(pass, batch); }

  void predict(const ForestPass& pass, const BinnedMatrix& matrix, const Page& page) override {
    cpu_->predict(pass, matrix, page);
  }

 private:
  std::unique_ptr<Backend> cpu_;
  Memory& gpu_;
};

}  // namespace

std::unique_ptr<Backend> make_training_backend(Device device, const Environment& environment) {
  if (!environment.rows_on_host || !device.is_cuda())
    return make_backend(device, environment.threads);
  return std::make_unique<HostRowsBackend>(device, environment.threads);
}

}  // namespace hornbeam
