#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>

#include "backend/cpu/cpu_backend.h"
#include "backend/cuda/cuda_backend.h"
#include "compute/context.h"

namespace hornbeam {

// Runs a test once on each instruction set and on the GPU, skipping those that the machine lacks.
// Derive a suite from it and register that with HB_ON_EVERY_BACKEND(Suite).
class OnEveryBackend : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "cuda") {
      if (cuda::device_count() == 0) GTEST_SKIP() << "no GPU";
    } else if (simd() > cpu::best_supported_simd()) {
      GTEST_SKIP() << "this CPU lacks " << GetParam();
    }
    backend_ = make_backend();
  }

  // Another back end of the kind under test, for a further rank.
  std::unique_ptr<Backend> make_backend() const {
    return GetParam() == "cuda" ? cuda::make_backend(0, 3)
                                : std::make_unique<cpu::CpuBackend>(3, simd());
  }

  Backend& backend() const { return *backend_; }
  Context context() const { return {*backend_, single_process()}; }

  template <class T>
  Buffer<T> upload(const std::vector<T>& values) const {
    return Buffer<T>::from_host(backend_->memory(), values);
  }

 private:
  static cpu::Simd simd() {
    if (GetParam() == "avx512") return cpu::Simd::kAvx512;
    return GetParam() == "avx2" ? cpu::Simd::kAvx2 : cpu::Simd::kBaseline;
  }

  std::unique_ptr<Backend> backend_;
};

#define HB_ON_EVERY_BACKEND(Suite)                                                         \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("baseline", "avx2", "avx512", "cuda"), \
                           [](const auto& test) { return test.param; })

}  // namespace hornbeam
