#pragma once

#include <cuda_runtime.h>

#include <atomic>
#include <map>
#include <mutex>

#include "backend/cuda/stream.cuh"
#include "base/budget.h"

namespace hornbeam::cuda {

constexpr int kWarp = 32;
constexpr int kBlock = 256;
constexpr unsigned kAllLanes = 0xffffffff;

// What a multiprocessor is sure to hold, on the GPU that device code is being compiled for.
#if __CUDA_ARCH__ >= 800
constexpr int kMostThreadsEach = 1536;
#else
constexpr int kMostThreadsEach = 1024;
#endif

// Throws a DeviceError that names what was being done.
void check(cudaError_t status, const char* doing);

// Makes a GPU current for a scope, and then restores the caller's choice.
class CurrentGpu {
 public:
  explicit CurrentGpu(int ordinal);
  ~CurrentGpu();
  CurrentGpu(const CurrentGpu&) = delete;
  CurrentGpu& operator=(const CurrentGpu&) = delete;

 private:
  int previous_ = -1;
};

// What PageWindows have sent to a GPU so far.
struct StreamedBytes {
  std::atomic<int64_t> of_pages = 0;
  std::atomic<int64_t> of_gradients = 0;
};

struct Grid {
  dim3 blocks;
  int threads = kBlock;
  size_t shared_bytes = 0;
};

// One GPU's memory and streams. Outside run_side_by_side, all kernels go through one stream. That
// is ordered with the default stream, on which other libraries usually make and use the arrays that
// they share.
class Gpu final : public Memory {
 public:
  static Gpu& numbered(int ordinal);

  Device device() const override { return {ordinal_}; }
  DeviceTraits traits() const override {
    return {.rows_per_launch = 1 << 22,
            .longest_walk = 64,
            .tile_rows = 8,
            .launches_are_costly = true};
  }
  int64_t available_bytes() const override;
  std::shared_ptr<void> allocate(size_t bytes, Residence residence = Residence::kPageable) override;
  void fill_zero(void* to, size_t bytes) override;
  void copy(void* to, const void* from, size_t bytes) override;
  void synchronize() override;
  void run_side_by_side(int width, int64_t tasks, const Task& task) override;

  // Whether an address is in an array that a Budget had no room for. That lies in pinned host
  // memory, which kernels reach over the bus: fast enough in order, but not at random.
  bool is_overflow(const void* address) const;

  // A copy of a host array in such memory, from where the GPU fetches it at the bus's full rate.
  template <class T>
  Buffer<T> pinned_copy(const Buffer<T>& values, Budget& budget) {
    if (values.empty()) return {};
    const size_t bytes = values.bytes();
    const Buffer<T> pinned(
        *this, allocate_overflow(bytes, budget.claim(host_memory(), bytes, Residence::kResident)),
        values.size());
    host_memory().copy(pinned.data(), values.data(), bytes);
    return pinned;
  }

  // This thread's stream, and the multiprocessors that its kernels should plan for.
  cudaStream_t stream() const { return share().stream->handle(); }
  int multiprocessors() const { return share().multiprocessors; }
  // For copies that overlap with kernels, ordered with them by events.
  cudaStream_t copy_stream() const { return copy_stream_; }
  int shared_bytes_per_block() const { return shared_bytes_per_block_; }
  int cache_bytes() const { return cache_bytes_; }  // of the second level
  // Whether this thread's kernels run beside those of others.
  bool is_shared() const { return share().stream->is_side(); }
  StreamedBytes& streamed() { return streamed_; }

  // For a kernel that loops over each_index(count).
  Grid grid_for(int64_t count, unsigned layers = 1) const {
    const int64_t blocks =
        lesser<int64_t>(ceil_div<int64_t>(count, kBlock), 16 * multiprocessors());
    return {{static_cast<unsigned>(blocks), layers}};
  }

  // Does nothing for an empty grid.
  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), Grid grid, const Arguments&... arguments) const {
    if (grid.blocks.x == 0 || grid.blocks.y == 0) return;
    if (Stream& own = *share().stream; own.is_side()) {
      return own.batch().add(kernel, grid.blocks, grid.threads, grid.shared_bytes, arguments...);
    }
    const CurrentGpu current(ordinal_);
    kernel<<<grid.blocks, grid.threads, grid.shared_bytes, stream()>>>(arguments...);
    check(cudaGetLastError(), "starting a kernel");
  }

  // Likewise, but the blocks may start while the kernel before still runs, which hides most of the
  // gap between two short kernels. All threads must await_earlier_kernels() before they touch
  // global memory or return.
  template <class... Parameters, class... Arguments>
  void launch_early(void (*kernel)(Parameters...), Grid grid, const Arguments&... arguments) const {
    // Blocks that wait would hold multiprocessors that other streams could use.
    if (!starts_early_ || is_shared()) return launch(kernel, grid, arguments...);
    if (grid.blocks.x == 0 || grid.blocks.y == 0) return;
    const CurrentGpu current(ordinal_);
    cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{
        grid.blocks, dim3(grid.threads), grid.shared_bytes, stream(), &early, 1};
    check(cudaLaunchKernelEx(&config, kernel, arguments...), "starting a kernel");
  }

  template <class T>
  Buffer<T> upload(const std::vector<T>& values) {
    return Buffer<T>::from_host(*this, values);
  }

  // Reuses `buffer`, which is safe while kernels that read it are still queued.
  template <class T>
  const T* upload(std::span<const T> values, Buffer<T>& buffer) {
    buffer.ensure(*this, std::ssize(values), Residence::kResident);
    copy(buffer.data(), values.data(), values.size_bytes());
    return buffer.data();
  }

 private:
  // The part of a GPU that a thread works with.
  struct Share {
    const Gpu* gpu;
    Stream* stream;
    int multiprocessors;
  };

  struct SideStream {
    Stream* stream;
    bool is_lent = false;
  };

  explicit Gpu(int ordinal);

  const Share& share() const {
    return thread_share_ != nullptr && thread_share_->gpu == this ? *thread_share_ : whole_;
  }
  std::shared_ptr<Stream> borrow_stream();
  void trim_pool(int64_t kept_bytes);

  std::shared_ptr<void> allocate_overflow(size_t bytes, std::shared_ptr<void> claim);
  void release(void* block, size_t bytes, size_t capacity) noexcept;
  void copy_in(std::byte* to, const std::byte* from, size_t bytes);
  void copy_out(std::byte* to, const std::byte* from, size_t bytes);
  void queue_copy(void* to, const void* from, size_t bytes, const char* doing);

  static thread_local const Share* thread_share_;

  int ordinal_;
  Share whole_{this};
  int shared_bytes_per_block_ = 0;
  int cache_bytes_ = 0;
  bool starts_early_ = false;
  StreamedBytes streamed_;
  cudaStream_t copy_stream_ = nullptr;
  cudaMemPool_t pool_ = nullptr;  // a virtual GPU may have none
  std::atomic<int64_t> bytes_in_use_ = 0;
  std::atomic<int64_t> bytes_at_peak_ = 0;

  mutable std::mutex overflow_mutex_;
  std::map<uintptr_t, uintptr_t> overflow_;  // from the end of each such array to its start

  std::mutex streams_mutex_;
  std::vector<SideStream> side_streams_;
};

// The indices below `count` that fall to this thread: for (int64_t i : each_index(count)).
struct each_index {
  struct Iterator {
    int64_t index;
    __device__ int64_t operator*() const { return index; }
    __device__ void operator++() { index += int64_t{gridDim.x} * blockDim.x; }
    __device__ bool operator!=(int64_t end) const { return index < end; }
  };

  int64_t count;

  __device__ explicit each_index(int64_t count) : count(count) {}
  __device__ Iterator begin() const { return {int64_t{blockIdx.x} * blockDim.x + threadIdx.x}; }
  __device__ int64_t end() const { return count; }
};

__device__ inline int64_t add_atomically(int64_t* sum, int64_t term) {
  using Word = unsigned long long;
  return static_cast<int64_t>(atomicAdd(reinterpret_cast<Word*>(sum), static_cast<Word>(term)));
}

// See Gpu::launch_early.
__device__ inline void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

}  // namespace hornbeam::cuda
