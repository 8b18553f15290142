#include <cstdlib>
#include <cstring>

#include "backend/cuda/cuda_backend.h"
#include "backend/cuda/gpu.cuh"
#include "base/caller.h"
#include "base/threads.h"

namespace hornbeam::cuda {
namespace {

constexpr int64_t kIdleBytesKept = int64_t{1} << 30;

// Up to this size, handing over to a copy engine and back takes longer than the copy.
constexpr size_t kLargestCopyByKernel = size_t{128} << 10;

__global__ void copy_words(uint32_t* to, const uint32_t* from, int64_t count) {
  await_earlier_kernels();
  for (const int64_t i : each_index(count)) to[i] = from[i];
}

// One thread copies at a fraction of the rate at which a GPU can take the bytes.
void copy_on_host(std::byte* to, const std::byte* from, size_t bytes) {
  constexpr int64_t kPiece = 1 << 19;
  if (bytes <= kPiece) {
    std::memcpy(to, from, bytes);
    return;
  }
  // Polling may run the caller's code, which must not happen while the staging area is locked.
  const Caller nobody;
  const CallerScope scope(nobody);
  Threads(0).run_ranges(static_cast<int64_t>(bytes), kPiece, [&](int64_t begin, int64_t end, int) {
    std::memcpy(to + begin, from + begin, end - begin);
  });
}

cudaPointerAttributes attributes_of(const void* address) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, address), "looking up an array");
  return attributes;
}

bool is_on_a_gpu(const cudaPointerAttributes& attributes) {
  return attributes.type == cudaMemoryTypeDevice || attributes.type == cudaMemoryTypeManaged;
}

// The runtime reports an old driver and an absent one alike.
std::string why_no_gpu(cudaError_t status) {
  if (status != cudaErrorInsufficientDriver) return cudaGetErrorString(status);
  int version = 0;
  cudaDriverGetVersion(&version);
  if (version == 0) return "no NVIDIA driver is installed";
  return join_text("the NVIDIA driver supports CUDA ", version / 1000, ".", version % 1000 / 10,
                   ", but Hornbeam was built with CUDA ", CUDART_VERSION / 1000,
                   ": update the driver, or build with an older toolkit");
}

// For tests: the limits of a small virtual Turing GPU.
bool imitates_smallest_gpu() {
  const char* wanted = std::getenv("HORNBEAM_GPU_LIMITS");
  if (wanted == nullptr || *wanted == 0) return false;
  if (std::string_view(wanted) == "smallest") return true;
  throw InputError("HORNBEAM_GPU_LIMITS must be 'smallest' or unset, not '", wanted, "'");
}

}  // namespace

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or it would be blamed on the next kernel
  throw DeviceError("CUDA failed while ", doing, ": ", cudaGetErrorString(status));
}

CurrentGpu::CurrentGpu(int ordinal) {
  int current = 0;
  check(cudaGetDevice(&current), "choosing a GPU");
  if (current == ordinal) return;
  check(cudaSetDevice(ordinal), "choosing a GPU");
  previous_ = current;
}

CurrentGpu::~CurrentGpu() {
  if (previous_ >= 0) cudaSetDevice(previous_);
}

Gpu& Gpu::numbered(int ordinal) {
  static std::mutex mutex;
  // Never destroyed: arrays may outlive static objects, and the runtime may be gone by then.
  static auto& gpus = *new std::map<int, std::unique_ptr<Gpu>>;
  const std::lock_guard lock(mutex);
  std::unique_ptr<Gpu>& gpu = gpus[ordinal];
  if (!gpu) gpu.reset(new Gpu(ordinal));
  return *gpu;
}

Gpu::Gpu(int ordinal) : ordinal_(ordinal) {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    cudaGetLastError();
    throw DeviceError("device is 'cuda', but no GPU can be used (", why_no_gpu(status),
                      "); set device to 'cpu'");
  }
  if (ordinal >= count) {
    throw DeviceError("device is 'cuda:", ordinal, "', but the number of GPUs is ", count);
  }
  constexpr const char* kDoing = "setting up the GPU";
  const CurrentGpu current(ordinal);
  const auto attribute = [&](cudaDeviceAttr name) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, name, ordinal), kDoing);
    return value;
  };
  whole_.multiprocessors = attribute(cudaDevAttrMultiProcessorCount);
  shared_bytes_per_block_ = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  cache_bytes_ = attribute(cudaDevAttrL2CacheSize);
  // A new GPU may be running code for an older one, in which kernels cannot wait for each other.
  cudaFuncAttributes compiled{};
  check(cudaFuncGetAttributes(&compiled, copy_words), kDoing);
  starts_early_ = compiled.ptxVersion >= 90;
  bool has_pools = attribute(cudaDevAttrMemoryPoolsSupported) != 0;
  if (imitates_smallest_gpu()) {
    whole_.multiprocessors = lesser(whole_.multiprocessors, 14);
    shared_bytes_per_block_ = 64 << 10;
    cache_bytes_ = 16 << 10;  // far too little, so that small tests take the paths of large pages
    starts_early_ = has_pools = false;
  }
  whole_.stream = new Stream(false);
  check(cudaStreamCreateWithFlags(&copy_stream_, cudaStreamNonBlocking), kDoing);
  if (!has_pools) return;
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, ordinal};
  check(cudaMemPoolCreate(&pool_, &properties), kDoing);
  uint64_t never = UINT64_MAX;
  check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &never), kDoing);
}

int64_t Gpu::available_bytes() const {
  const CurrentGpu current(ordinal_);
  size_t free = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for the free memory");
  return static_cast<int64_t>(free);
}

std::shared_ptr<void> Gpu::allocate_overflow(size_t bytes, std::shared_ptr<void> claim) {
  void* block = nullptr;
  check(cudaHostAlloc(&block, bytes + kPadding, cudaHostAllocMapped), "allocating pinned memory");
  const auto end = reinterpret_cast<uintptr_t>(block) + bytes;
  const std::lock_guard lock(overflow_mutex_);
  overflow_[end] = end - bytes;
  return {block, [this, end, claim = std::move(claim)](void* freed) {
            cudaStreamSynchronize(stream());
            const std::lock_guard held(overflow_mutex_);
            overflow_.erase(end);
            cudaFreeHost(freed);
            cudaGetLastError();
          }};
}

bool Gpu::is_overflow(const void* address) const {
  const std::lock_guard lock(overflow_mutex_);
  const auto array = overflow_.upper_bound(reinterpret_cast<uintptr_t>(address));
  return array != overflow_.end() && array->second <= reinterpret_cast<uintptr_t>(address);
}

std::shared_ptr<void> Gpu::allocate(size_t bytes, Residence residence) {
  const CurrentGpu current(ordinal_);
  std::shared_ptr<void> claim;
  if (Budget* budget = Budget::current()) {
    claim = budget->claim(*this, bytes, residence);
    if (!claim) {
      claim = budget->claim(host_memory(), bytes, Residence::kPageable);
      if (claim) return allocate_overflow(bytes, claim);
      throw RowsOutgrowGpu("an array of ", ceil_div<size_t>(bytes, 1 << 20), " MiB for the GPU ",
                           "fits neither device_memory_limit nor memory_limit: raise one of them");
    }
  }
  Stream& own = *share().stream;
  const size_t capacity = own.capacity_for(bytes + kPadding);
  void* block = own.take_spare(capacity);
  cudaError_t status = cudaSuccess;
  if (block == nullptr) {
    status = pool_ == nullptr
                 ? cudaMalloc(&block, capacity)
                 : cudaMallocFromPoolAsync(&block, capacity, pool_, own.unordered_handle());
  }
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    trim_pool(0);
    throw DeviceError("out of GPU memory on cuda:", ordinal_, ": cannot allocate ",
                      ceil_div<size_t>(bytes, 1 << 20), " MiB on top of the ", bytes_in_use_ >> 20,
                      " MiB that Hornbeam holds");
  }
  check(status, "allocating memory");
  bytes_at_peak_ = greater<int64_t>(bytes_at_peak_, bytes_in_use_ += bytes);
  return {block, [this, bytes, capacity, claim](void* freed) { release(freed, bytes, capacity); }};
}

// The pool keeps freed memory, since getting it from the driver is slow, but not much more than is
// in use. Failures are dropped here; a broken GPU fails the next call too.
void Gpu::release(void* block, size_t bytes, size_t capacity) noexcept {
  const int64_t in_use = bytes_in_use_ -= bytes;
  try {
    if (share().stream->keep_as_spare(block, capacity)) return;
    if (pool_ != nullptr) {
      cudaFreeAsync(block, stream());
    } else {
      synchronize();
      cudaFree(block);
    }
    if (bytes_at_peak_ - in_use > greater(in_use, kIdleBytesKept)) {
      bytes_at_peak_ = in_use + kIdleBytesKept / 2;
      trim_pool(bytes_at_peak_);
    }
  } catch (const std::exception&) {
    share().stream->note_failure(std::current_exception());
  }
  cudaGetLastError();
}

void Gpu::trim_pool(int64_t kept_bytes) {
  if (pool_ == nullptr) return;
  cudaStreamSynchronize(stream());
  cudaMemPoolTrimTo(pool_, kept_bytes);
}

void Gpu::fill_zero(void* to, size_t bytes) {
  if (bytes == 0) return;
  const CurrentGpu current(ordinal_);
  check(cudaMemsetAsync(to, 0, bytes, stream()), "clearing memory");
}

void Gpu::copy(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  const CurrentGpu current(ordinal_);
  const auto follows_stream = [&](const void* address) {
    return is_on_a_gpu(attributes_of(address)) || is_overflow(address);
  };
  const bool from_gpu = follows_stream(from);
  if (from_gpu && follows_stream(to)) {
    return check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream()), "copying memory");
  }
  size_t block = share().stream->largest_copy();
  if (is_paging()) block = lesser<size_t>(block, Budget::current()->share() / 2);
  for (size_t done = 0; done < bytes; done += block) {
    if (done > 0) {
      poll_interrupt();
      end_step();
    }
    const std::lock_guard lock(share().stream->staging_mutex());
    (this->*(from_gpu ? &Gpu::copy_out : &Gpu::copy_in))(static_cast<std::byte*>(to) + done,
                                                         static_cast<const std::byte*>(from) + done,
                                                         lesser(block, bytes - done));
  }
}

// One end is on this GPU, and the other in the staging area.
void Gpu::queue_copy(void* to, const void* from, size_t bytes, const char* doing) {
  const uintptr_t alignment =
      reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from) | bytes;
  if (bytes > kLargestCopyByKernel || alignment % sizeof(uint32_t) != 0) {
    return check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream()), doing);
  }
  const auto words = static_cast<int64_t>(bytes / sizeof(uint32_t));
  launch_early(copy_words, grid_for(words), static_cast<uint32_t*>(to),
               static_cast<const uint32_t*>(from), words);
}

// Does not wait for queued kernels.
void Gpu::copy_in(std::byte* to, const std::byte* from, size_t bytes) {
  std::byte* staged = share().stream->reserve_staging(bytes);
  copy_on_host(staged, from, bytes);
  queue_copy(to, staged, bytes, "copying to the GPU");
}

void Gpu::copy_out(std::byte* to, const std::byte* from, size_t bytes) {
  std::byte* staged = share().stream->reserve_staging(bytes);
  queue_copy(staged, from, bytes, "copying from the GPU");
  synchronize();
  copy_on_host(to, staged, bytes);
}

void Gpu::synchronize() { share().stream->synchronize(); }

bool is_built() { return true; }

int device_count() {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess) return count;
  cudaGetLastError();
  return 0;
}

Memory& device_memory(int ordinal) { return Gpu::numbered(ordinal); }

std::pair<int64_t, int64_t> streamed_bytes(int ordinal) {
  const StreamedBytes& streamed = Gpu::numbered(ordinal).streamed();
  return {streamed.of_pages.load(), streamed.of_gradients.load()};
}

int adopt_foreign_array(const void* address) {
  const cudaPointerAttributes attributes = attributes_of(address);
  if (!is_on_a_gpu(attributes)) throw InputError("an array that claims to be on a GPU is not");
  const CurrentGpu current(attributes.device);
  check(cudaDeviceSynchronize(), "waiting for an array to be ready");
  return attributes.device;
}

}  // namespace hornbeam::cuda
