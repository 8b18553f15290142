#pragma once

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "backend/cuda/gpu.cuh"

// Steps that all kBlock threads of a block take together.
namespace hornbeam::cuda {

struct Plus {
  template <class T>
  __host__ __device__ T operator()(const T& a, const T& b) const {
    return a + b;
  }
};

// Only thread 0 gets the result.
template <class T, class Operation>
__device__ T block_reduce(T value, Operation operation) {
  using Reduce = cub::BlockReduce<T, kBlock>;
  __shared__ typename Reduce::TempStorage storage;
  __syncthreads();
  return Reduce(storage).Reduce(value, operation);
}

// Calls store(i, the sum of load(0) to load(i)) for each i below `count`.
template <class Load, class Store>
__device__ void block_running_sum(int32_t count, Load load, Store store) {
  using T = decltype(load(0));
  using Scan = cub::BlockScan<T, kBlock, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename Scan::TempStorage storage;
  T before{};
  for (int32_t first = 0; first < count; first += kBlock) {
    const int32_t index = first + threadIdx.x;
    T value = index < count ? load(index) : T{};
    T total;
    __syncthreads();
    Scan(storage).InclusiveScan(value, value, Plus(), total);
    if (index < count) store(index, before + value);
    before = before + total;
  }
}

}  // namespace hornbeam::cuda
