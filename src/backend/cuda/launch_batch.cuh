#pragma once

#include <cuda_runtime.h>

#include <array>
#include <cstddef>
#include <cstring>
#include <map>
#include <span>
#include <vector>

namespace hornbeam::cuda {

// The driver starts one kernel at a time, so threads that queue short kernels wait for each other.
// This collects launches and sends them together. A sequence of kernels that keeps coming becomes a
// CUDA graph, which takes one call, plus one for each launch that differs from the time before.
class LaunchBatch {
 public:
  template <class... Parameters>
  void add(void (*kernel)(Parameters...), dim3 blocks, int threads, size_t shared_bytes,
           const std::type_identity_t<Parameters>&... arguments) {
    kernels_.push_back(reinterpret_cast<void*>(kernel));
    if (launches_.size() < kernels_.size()) launches_.emplace_back();
    Launch& launch = launches_[kernels_.size() - 1];
    launch.sizes = {blocks.x, blocks.y, blocks.z, static_cast<unsigned>(threads),
                    static_cast<unsigned>(shared_bytes)};
    launch.starts.clear();
    launch.words.clear();
    (launch.append(&arguments, sizeof arguments), ...);
  }

  void send_to(cudaStream_t stream);

 private:
  struct Launch {
    std::array<unsigned, 5> sizes;
    std::vector<size_t> starts;  // of the arguments among the words
    std::vector<uint64_t> words;

    void append(const void* argument, size_t bytes);
    // `pointers` gets those of the arguments.
    cudaKernelNodeParams describe(void* kernel, std::vector<void*>& pointers);
    bool operator==(const Launch&) const = default;
  };

  struct Graph {
    int sightings = 0;
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    std::vector<cudaGraphNode_t> nodes;
    std::vector<Launch> launches;

    Graph() = default;
    Graph(const Graph&) = delete;
    ~Graph();
  };

  void build(Graph& graph, std::span<void* const> kernels);

  std::vector<void*> kernels_;
  std::vector<Launch> launches_;  // at least as many; the rest keep their room
  std::vector<void*> pointers_;
  std::map<std::vector<void*>, Graph> graphs_;
};

}  // namespace hornbeam::cuda
