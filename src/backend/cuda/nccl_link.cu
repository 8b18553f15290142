#include <dlfcn.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <utility>

#include "backend/cuda/nccl_link.cuh"

namespace hornbeam::cuda {
namespace {

// The part of NCCL 2's binary interface that is used, so that building needs none of its files.
struct Nccl {
  struct UniqueId {
    char bytes[128];
  };
  using Group = void*;
  static constexpr int kInt64 = 4;
  static constexpr int kSum = 0;

  std::string obstacle;
  int (*get_unique_id)(UniqueId*);
  int (*init_rank)(Group*, int size, UniqueId, int rank);
  int (*abort)(Group);
  int (*start_batch)();
  int (*end_batch)();
  int (*all_reduce)(const void*, void*, size_t, int type, int operation, Group, cudaStream_t);
  int (*get_async_error)(Group, int*);
  const char* (*describe)(int);

  Nccl() {
    const char* path = std::getenv("HORNBEAM_NCCL_LIBRARY");
    void* library = dlopen(path != nullptr ? path : "libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
    const auto find = [&]<class Function>(Function& function, const char* name) {
      function = reinterpret_cast<Function>(dlsym(library, name));
      return function != nullptr;
    };
    const bool found = library != nullptr && find(get_unique_id, "ncclGetUniqueId") &&
                       find(init_rank, "ncclCommInitRank") && find(abort, "ncclCommAbort") &&
                       find(start_batch, "ncclGroupStart") && find(end_batch, "ncclGroupEnd") &&
                       find(all_reduce, "ncclAllReduce") &&
                       find(get_async_error, "ncclCommGetAsyncError") &&
                       find(describe, "ncclGetErrorString");
    if (!found) obstacle = std::string("NCCL cannot be loaded (") + dlerror() + ")";
  }

  static const Nccl& loaded() {
    static const Nccl nccl;
    return nccl;
  }

  void check(int status) const {
    if (status != 0) throw DeviceError("NCCL failed: ", describe(status));
  }
};

class NcclLink final : public DeviceLink {
 public:
  explicit NcclLink(Gpu& gpu) : gpu_(gpu) {}
  NcclLink(const NcclLink&) = delete;
  NcclLink& operator=(const NcclLink&) = delete;
  ~NcclLink() override { disconnect(); }

  Identity identity() const override {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, gpu_.device().cuda_ordinal), "identifying the GPU");
    return bits_as<Identity>(properties.uuid);
  }

  std::string obstacle() const override { return Nccl::loaded().obstacle; }

  void connect(Communicator& group) override {
    const Nccl& nccl = Nccl::loaded();
    const CurrentGpu current(gpu_.device().cuda_ordinal);
    Nccl::UniqueId mine{};
    if (group.rank() == 0) nccl.check(nccl.get_unique_id(&mine));
    const Nccl::UniqueId first = group.gather<Nccl::UniqueId>({&mine, 1}).front();
    nccl.check(nccl.init_rank(&group_, group.size(), first, group.rank()));
  }

  // NCCL would wait for a failed worker for ever. Meeting on the host first reports such a worker,
  // and leaves so little to wait for that a time limit is safe.
  void sum(Communicator& group, std::span<const std::span<int64_t>> arrays) override {
    if (group_ == nullptr) throw DeviceError("NCCL has failed before");
    const Nccl& nccl = Nccl::loaded();
    const CurrentGpu current(gpu_.device().cuda_ordinal);
    gpu_.synchronize();
    group.max_of(0);
    try {
      nccl.check(nccl.start_batch());
      int status = 0;
      for (const std::span<int64_t> array : arrays) {
        if (status != 0) break;
        status = nccl.all_reduce(array.data(), array.data(), array.size(), Nccl::kInt64, Nccl::kSum,
                                 group_, gpu_.stream());
      }
      nccl.check(nccl.end_batch());
      nccl.check(status);
      await_stream();
    } catch (...) {
      disconnect();
      group.max_of(0);  // names the worker, if one is lost
      throw;
    }
  }

 private:
  void await_stream() const {
    constexpr std::chrono::seconds kTimeLimit{60};
    const Nccl& nccl = Nccl::loaded();
    const auto deadline = std::chrono::steady_clock::now() + kTimeLimit;
    while (cudaStreamQuery(gpu_.stream()) == cudaErrorNotReady) {
      int status = 0;
      nccl.check(nccl.get_async_error(group_, &status));
      nccl.check(status);
      if (std::chrono::steady_clock::now() > deadline) {
        throw DeviceError("NCCL did not finish a sum within ", kTimeLimit.count(), " s");
      }
      std::this_thread::yield();
    }
    gpu_.synchronize();
  }

  // Unlike destroying, aborting waits for no other worker.
  void disconnect() {
    if (group_ != nullptr) Nccl::loaded().abort(std::exchange(group_, nullptr));
  }

  Gpu& gpu_;
  Nccl::Group group_ = nullptr;
};

}  // namespace

std::unique_ptr<DeviceLink> make_nccl_link(Gpu& gpu) { return std::make_unique<NcclLink>(gpu); }

}  // namespace hornbeam::cuda
