#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "backend/cuda/block.cuh"
#include "backend/cuda/fixed_gradients.cuh"
#include "backend/cuda/gpu_arrays.cuh"

namespace hornbeam::cuda {
namespace {

// Finds how far the first value outside the range is from the end.
__global__ void find_outside_kernel(const float* values, int64_t count, ValueRange range,
                                    int64_t* from_end) {
  int64_t mine = 0;
  for (const int64_t i : each_index(count)) {
    if (!range.contains(values[i])) mine = greater(mine, count - i);
  }
  mine = block_reduce(mine, [](int64_t a, int64_t b) { return greater(a, b); });
  if (threadIdx.x == 0 && mine > 0) atomicMax(reinterpret_cast<long long*>(from_end), mine);
}

constexpr int64_t kMostSharedLeaves = 2048;

// Only 32-bit atomics are fast in shared memory, so the carry is passed on by hand.
__device__ void add_in_halves(int64_t* sum, int64_t term) {
  auto* halves = reinterpret_cast<uint32_t*>(sum);
  const auto low = static_cast<uint32_t>(term);
  const uint32_t before = atomicAdd(halves, low);
  const uint32_t high = static_cast<uint32_t>(term >> 32) + (before + low < before ? 1 : 0);
  if (high != 0) atomicAdd(halves + 1, high);
}

// A block sums the first leaves by itself. `totals` has two words for each leaf.
__global__ void __launch_bounds__(kBlock)
    sum_leaves(const LeafTerms terms, int32_t shared_leaves, int64_t* totals) {
  extern __shared__ int64_t leaf_sums[];
  for (int32_t i = threadIdx.x; i < 2 * shared_leaves; i += kBlock) leaf_sums[i] = 0;
  __syncthreads();
#pragma unroll 4
  for (const int64_t row : each_index(terms.count)) {
    const auto leaf = static_cast<int32_t>(terms.leaves[row]);
    const GradientSum term = terms.scale.to_fixed(terms.pairs[row]);
    if (leaf < shared_leaves) {
      add_in_halves(leaf_sums + 2 * leaf, term.gradient);
      add_in_halves(leaf_sums + 2 * leaf + 1, term.hessian);
    } else {
      add_atomically(totals + 2 * leaf, term.gradient);
      add_atomically(totals + 2 * leaf + 1, term.hessian);
    }
  }
  __syncthreads();
  for (int32_t i = threadIdx.x; i < 2 * shared_leaves; i += kBlock) {
    if (leaf_sums[i] != 0) add_atomically(totals + i, leaf_sums[i]);
  }
}

// CUB is called twice: to ask how much scratch space it needs, and with that space.
template <class Call>
void call_cub(Gpu& gpu, const char* doing, Call call) {
  const CurrentGpu current(gpu.device().cuda_ordinal);
  size_t bytes = 0;
  check(call(nullptr, bytes), doing);
  check(call(gpu.allocate(bytes, Residence::kResident).get(), bytes), doing);
}

}  // namespace

int64_t GpuArrays::find_outside(const float* values, int64_t count, ValueRange range) {
  const auto result = Buffer<int64_t>::zeros(gpu_, 1);
  gpu_.launch(find_outside_kernel, gpu_.grid_for(count), values, count, range, result.data());
  const int64_t from_end = result.to_host()[0];
  return from_end > 0 ? count - from_end : -1;
}

void GpuArrays::sort_pairs(uint64_t* keys, uint32_t* values, int64_t count, KeyBits bits) {
  if (count < 2) return;
  if (count > INT32_MAX) throw InputError("cannot sort ", count, " values on a GPU");
  const auto items = static_cast<int>(count);
  const Buffer<uint64_t> spare_keys(gpu_, count);
  const Buffer<uint32_t> spare_values(gpu_, values != nullptr ? count : 0);
  cub::DoubleBuffer key_buffers(keys, spare_keys.data());
  cub::DoubleBuffer value_buffers(values, spare_values.data());
  call_cub(gpu_, "sorting", [&](void* scratch, size_t& bytes) {
    if (values == nullptr) {
      return cub::DeviceRadixSort::SortKeys(scratch, bytes, key_buffers, items, bits.first,
                                            bits.end, gpu_.stream());
    }
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, key_buffers, value_buffers, items,
                                           bits.first, bits.end, gpu_.stream());
  });
  if (key_buffers.Current() != keys) gpu_.copy(keys, spare_keys.data(), spare_keys.bytes());
  if (value_buffers.Current() != values) {
    gpu_.copy(values, spare_values.data(), spare_values.bytes());
  }
}

void GpuArrays::running_sum(int64_t* values, int64_t count) {
  if (count < 2) return;
  call_cub(gpu_, "summing", [&](void* scratch, size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(scratch, bytes, values, values, count, gpu_.stream());
  });
}

GradientRange GpuArrays::measure(const GradientPair* pairs, int64_t count) {
  GradientMeter meter(gpu_);
  meter.start(1);
  meter.add({pairs, count, 1}, count);
  return meter.read(1).front();
}

std::vector<GradientSum> GpuArrays::sum_by_leaf(const LeafTerms& terms, int64_t leaves) {
  const auto totals = Buffer<GradientSum>::zeros(gpu_, leaves);
  const auto shared_leaves = static_cast<int32_t>(lesser(leaves, kMostSharedLeaves));
  Grid grid = gpu_.grid_for(lesser<int64_t>(terms.count, 6 * kBlock * gpu_.multiprocessors()));
  grid.shared_bytes = shared_leaves * sizeof(GradientSum);
  gpu_.launch(sum_leaves, grid, terms, shared_leaves, reinterpret_cast<int64_t*>(totals.data()));
  return totals.to_host();
}

}  // namespace hornbeam::cuda
