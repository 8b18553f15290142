#include "backend/cpu/cpu_backend.h"

#include "backend/cpu/cpu_arrays.h"

namespace hornbeam::cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const Machine& machine) : arrays_(machine) {}

  Memory& memory() const override { return host_memory(); }
  Arrays& arrays() override { return arrays_; }

 private:
  CpuArrays arrays_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(int threads, Simd simd) {
  return std::make_unique<CpuBackend>(Machine{Threads(threads), simd});
}

}  // namespace hornbeam::cpu
