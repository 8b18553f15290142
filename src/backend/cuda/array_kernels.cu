// Compiles every array kernel, apart from the rest because it is slow.
#include "backend/cuda/block.cuh"
#include "backend/cuda/gpu_arrays.cuh"
#include "compute/array_kernel.h"
#include "math/exact_sum.h"

namespace hornbeam::cuda {
namespace {

template <class Functor>
__global__ void __launch_bounds__(kBlock) run_functor(const Functor functor, int64_t count) {
#pragma unroll 1
  for (const int64_t index : each_index(count)) {
    if constexpr (WorksInLanes<Functor>) {
      functor.template over<1>(index, index + 1);
    } else {
      functor(index);
    }
  }
}

// Not inlined, so that all term kernels share it.
__device__ __noinline__ void store_sum_of_block(ExactSum mine, ExactSum* sums) {
  mine = block_reduce(mine, [](ExactSum sum, const ExactSum& other) {
    sum.add(other);
    return sum;
  });
  if (threadIdx.x == 0) sums[blockIdx.x] = mine;
}

template <class Functor>
__global__ void __launch_bounds__(kBlock)
    sum_terms(const Functor functor, int64_t count, ExactSum* sums) {
  ExactSum mine;
#pragma unroll 1
  for (const int64_t index : each_index(count)) mine.add(functor(index));
  store_sum_of_block(mine, sums);
}

}  // namespace

void GpuArrays::run(const ArrayKernel& kernel, int64_t count) {
  std::visit(
      [&]<class Functor>(const Functor& functor) {
        gpu_.launch(run_functor<Functor>, gpu_.grid_for(count), functor, count);
      },
      kernel.functor);
}

// The host adds up the blocks' sums, which is quicker than a second launch.
ExactSum GpuArrays::sum(const TermKernel& kernel, int64_t count) {
  const Grid grid = gpu_.grid_for(lesser<int64_t>(count, 6 * kBlock * gpu_.multiprocessors()));
  const Buffer<ExactSum> sums(gpu_, grid.blocks.x, Residence::kResident);
  std::visit(
      [&]<class Functor>(const Functor& functor) {
        gpu_.launch(sum_terms<Functor>, grid, functor, count, sums.data());
      },
      kernel.functor);
  ExactSum total;
  for (const ExactSum& sum : sums.to_host()) total.add(sum);
  return total;
}

}  // namespace hornbeam::cuda
