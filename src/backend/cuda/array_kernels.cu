// Compiles every array kernel, apart from the rest because it is slow.
#include "backend/cuda/gpu_arrays.cuh"
#include "compute/array_kernel.h"

namespace hornbeam::cuda {
namespace {

template <class Functor>
__global__ void __launch_bounds__(kBlock) run_functor(const Functor functor, int64_t count) {
#pragma unroll 1
  for (const int64_t index : each_index(count)) functor(index);
}

}  // namespace

void GpuArrays::run(const ArrayKernel& kernel, int64_t count) {
  std::visit(
      [&]<class Functor>(const Functor& functor) {
        gpu_.launch(run_functor<Functor>, gpu_.grid_for(count), functor, count);
      },
      kernel.functor);
}

}  // namespace hornbeam::cuda
