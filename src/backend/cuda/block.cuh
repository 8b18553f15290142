#pragma once

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "backend/cuda/gpu.cuh"

// Steps that all lanes of a warp, or all kBlock threads of a block, take together.
namespace hornbeam::cuda {

struct Plus {
  template <class T>
  __host__ __device__ T operator()(const T& a, const T& b) const {
    return a + b;
  }
};

// `value` as it is in the lane that shuffle(word) takes its word from.
template <class T, class Shuffle>
__device__ T shuffled(T value, Shuffle shuffle) {
  struct Words {
    uint32_t at[sizeof(T) / sizeof(uint32_t)];
  };
  Words words;
  memcpy(&words, &value, sizeof value);
#pragma unroll
  for (uint32_t& word : words.at) word = shuffle(word);
  memcpy(&value, &words, sizeof value);
  return value;
}

// Every lane gets the result.
template <class T, class Operation>
__device__ T warp_reduce(T value, Operation operation) {
#pragma unroll
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    value = operation(value, shuffled(value, [&](uint32_t word) {
                        return __shfl_xor_sync(kAllLanes, word, distance);
                      }));
  }
  return value;
}

// The sum of the values of this lane and those before it.
template <class T>
__device__ T warp_running_sum(T value) {
#pragma unroll
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const T before =
        shuffled(value, [&](uint32_t word) { return __shfl_up_sync(kAllLanes, word, distance); });
    if (threadIdx.x % kWarp >= distance) value = value + before;
  }
  return value;
}

template <class T>
__device__ T of_last_lane(T value) {
  return shuffled(value, [](uint32_t word) { return __shfl_sync(kAllLanes, word, kWarp - 1); });
}

// Only thread 0 gets the result.
template <int kThreads = kBlock, class T, class Operation>
__device__ T block_reduce(T value, Operation operation) {
  using Reduce = cub::BlockReduce<T, kThreads>;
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
