#include "backend/cpu/cpu_backend.h"

#include "backend/cpu/cpu_arrays.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/tile_reader.h"
#include "compute/tree_builder.h"
#include "compute/value_sample.h"

namespace hornbeam::cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const Machine& machine) : machine_(machine), arrays_(machine) {}

  Memory& memory() const override { return host_memory(); }
  Arrays& arrays() override { return arrays_; }

  void copy_columns(const Batch& batch, float* planes, int64_t plane_stride) override {
    cpu::copy_columns(machine_, batch, planes, plane_stride);
  }

  std::unique_ptr<ValueSample> make_sample(const SamplePlan& plan) override {
    return cpu::make_sample(machine_, plan);
  }

  std::unique_ptr<Binner> make_binner(std::shared_ptr<const Binning> binning) override {
    return cpu::make_binner(machine_, std::move(binning));
  }

  std::unique_ptr<TreeBuilder> make_tree_builder(const BinnedMatrix& matrix) override {
    return cpu::make_tree_builder(machine_, matrix);
  }

  void predict(const ForestPass& pass, const Batch& batch) override {
    cpu::predict(machine_, pass, batch);
  }

  void predict(const ForestPass& pass, const BinnedMatrix& matrix, const Page& page) override {
    cpu::predict(machine_, pass, *matrix.binning, page);
  }

 private:
  Machine machine_;
  CpuArrays arrays_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(int threads, Simd simd) {
  return std::make_unique<CpuBackend>(Machine{Threads(threads), simd});
}

}  // namespace hornbeam::cpu
