#pragma once

#include <memory>

#include "backend/cpu/cpu_arrays.h"
#include "compute/backend.h"
#include "compute/explain/kernels.h"

namespace hornbeam::cpu {

// Each method is defined beside its kernels.
class CpuBackend : public Backend {
 public:
  // `threads` of zero or less asks for all available cores.
  explicit CpuBackend(int threads, Simd simd = chosen_simd()) : machine_{Threads(threads), simd} {}

  Memory& memory() const override { return host_memory(); }
  Arrays& arrays() override { return arrays_; }
  void copy_columns(const Batch& batch, float* planes, int64_t plane_stride) override;
  std::unique_ptr<ValueSample> make_sample(const SamplePlan& plan) override;
  std::unique_ptr<Binner> make_binner(std::shared_ptr<const Binning> binning) override;
  std::unique_ptr<TreeBuilder> make_tree_builder(const BinnedMatrix& matrix) override;
  int64_t trees_at_once(const BinnedMatrix& matrix, int64_t trees) const override;
  std::unique_ptr<Backend> share_for(int trees) const override;
  void predict(const ForestPass& pass, const Batch& batch) override;
  void predict(const ForestPass& pass, const BinnedMatrix& matrix, const Page& page) override;

 private:
  Machine machine_;
  CpuArrays arrays_{machine_};
};

// Sends one row, which has every column that the forest reads, through trees in the host's memory.
// Only a forest's first call allocates, and a thread's if those columns are more than this many.
constexpr size_t kColumnsOnStack = 2048;
void predict_row(const ForestPass& pass, const float* row);

// The arguments are as for CpuBackend.
std::unique_ptr<ExplainKernels> make_explain_kernels(int threads, Simd simd = chosen_simd());

}  // namespace hornbeam::cpu
