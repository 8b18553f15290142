#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "backend/cuda/block.cuh"
#include "backend/cuda/gpu_arrays.cuh"

namespace hornbeam::cuda {
namespace {

__device__ void keep_largest(int64_t* largest, int64_t value) {
  value = block_reduce(value, [](int64_t a, int64_t b) { return greater(a, b); });
  if (threadIdx.x == 0 && value > 0) atomicMax(reinterpret_cast<long long*>(largest), value);
}

// Finds how far the first value outside the range is from the end.
__global__ void find_outside_kernel(const float* values, int64_t count, ValueRange range,
                                    int64_t* from_end) {
  int64_t mine = 0;
  for (const int64_t i : each_index(count)) {
    if (!range.contains(values[i])) mine = greater(mine, count - i);
  }
  keep_largest(from_end, mine);
}

__global__ void largest_magnitude_kernel(const double* values, int64_t count, int64_t* bits) {
  int64_t mine = 0;
  for (const int64_t i : each_index(count)) {
    mine = greater(mine, bits_as<int64_t>(values[i]) & INT64_MAX);
  }
  keep_largest(bits, mine);
}

__global__ void sum_scaled_kernel(const double* values, int64_t count, double scale,
                                  ExactSum* sum) {
  ExactSum mine;
  for (const int64_t i : each_index(count)) mine.add(values[i] * scale);
  const int64_t high = block_reduce(mine.high, Plus());
  const int64_t low = block_reduce(mine.low, Plus());
  if (threadIdx.x != 0) return;
  add_atomically(&sum->high, high);
  add_atomically(&sum->low, low);
}

// Runs a kernel whose last parameter is a result that starts as zeros.
template <class Result, class Kernel, class Values, class... Arguments>
Result reduce(Gpu& gpu, Kernel kernel, Values values, int64_t count, Arguments... arguments) {
  const auto result = Buffer<Result>::zeros(gpu, 1);
  gpu.launch(kernel, gpu.grid_for(count), values, count, arguments..., result.data());
  return result.to_host()[0];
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
  const auto from_end = reduce<int64_t>(gpu_, find_outside_kernel, values, count, range);
  return from_end > 0 ? count - from_end : -1;
}

double GpuArrays::largest_magnitude(const double* values, int64_t count) {
  return bits_as<double>(reduce<int64_t>(gpu_, largest_magnitude_kernel, values, count));
}

ExactSum GpuArrays::sum_scaled(const double* values, int64_t count, double scale) {
  return reduce<ExactSum>(gpu_, sum_scaled_kernel, values, count, scale);
}

void GpuArrays::sort_pairs(uint64_t* keys, uint32_t* values, int64_t count) {
  if (count < 2) return;
  if (count > INT32_MAX) throw InputError("cannot sort ", count, " values on a GPU");
  const Buffer<uint64_t> spare_keys(gpu_, count);
  const Buffer<uint32_t> spare_values(gpu_, count);
  cub::DoubleBuffer key_buffers(keys, spare_keys.data());
  cub::DoubleBuffer value_buffers(values, spare_values.data());
  call_cub(gpu_, "sorting", [&](void* scratch, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, key_buffers, value_buffers,
                                           static_cast<int>(count), 0, 64, gpu_.stream());
  });
  if (key_buffers.Current() != keys) gpu_.copy(keys, spare_keys.data(), spare_keys.bytes());
  if (value_buffers.Current() != values)
    gpu_.copy(values, spare_values.data(), spare_values.bytes());
}

void GpuArrays::running_sum(int64_t* values, int64_t count) {
  if (count < 2) return;
  call_cub(gpu_, "summing", [&](void* scratch, size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(scratch, bytes, values, values, count, gpu_.stream());
  });
}

}  // namespace hornbeam::cuda
