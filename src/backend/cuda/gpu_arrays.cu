#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "backend/cuda/block.cuh"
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

}  // namespace hornbeam::cuda
