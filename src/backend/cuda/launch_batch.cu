#include <utility>

#include "backend/cuda/gpu.cuh"

namespace hornbeam::cuda {
namespace {

constexpr const char* kStarting = "starting kernels";
constexpr size_t kFewestInAGraph = 3;
constexpr size_t kMostGraphs = 64;
constexpr int kSightingsForAGraph = 4;

}  // namespace

void LaunchBatch::Launch::append(const void* argument, size_t bytes) {
  starts.push_back(words.size());
  words.resize(words.size() + ceil_div(bytes, sizeof(uint64_t)));
  std::memcpy(&words[starts.back()], argument, bytes);
}

cudaKernelNodeParams LaunchBatch::Launch::describe(void* kernel, std::vector<void*>& pointers) {
  pointers.clear();
  for (const size_t start : starts) pointers.push_back(&words[start]);
  return {kernel, dim3(sizes[0], sizes[1], sizes[2]), dim3(sizes[3]), sizes[4], pointers.data()};
}

LaunchBatch::Graph::~Graph() {
  if (executable != nullptr) cudaGraphExecDestroy(executable);
  if (graph != nullptr) cudaGraphDestroy(graph);
}

void LaunchBatch::build(Graph& graph, std::span<void* const> kernels) {
  check(cudaGraphCreate(&graph.graph, 0), kStarting);
  graph.nodes.resize(kernels.size());
  graph.launches.assign(launches_.begin(), launches_.begin() + kernels.size());
  for (size_t at = 0; at < kernels.size(); ++at) {
    const cudaKernelNodeParams node = launches_[at].describe(kernels[at], pointers_);
    check(cudaGraphAddKernelNode(&graph.nodes[at], graph.graph,
                                 at > 0 ? &graph.nodes[at - 1] : nullptr, at > 0 ? 1 : 0, &node),
          kStarting);
  }
  check(cudaGraphInstantiateWithFlags(&graph.executable, graph.graph, 0), kStarting);
}

void LaunchBatch::send_to(cudaStream_t stream) {
  if (kernels_.empty()) return;
  const std::vector<void*> kernels = std::exchange(kernels_, {});
  if (graphs_.size() >= kMostGraphs && !graphs_.contains(kernels)) graphs_.clear();
  Graph* graph = kernels.size() >= kFewestInAGraph ? &graphs_[kernels] : nullptr;
  if (graph != nullptr && graph->executable == nullptr &&
      ++graph->sightings == kSightingsForAGraph) {
    build(*graph, kernels);
  }
  const bool has_graph = graph != nullptr && graph->executable != nullptr;
  for (size_t at = 0; at < kernels.size(); ++at) {
    if (has_graph && launches_[at] == graph->launches[at]) continue;
    const cudaKernelNodeParams node = launches_[at].describe(kernels[at], pointers_);
    if (has_graph) {
      check(cudaGraphExecKernelNodeSetParams(graph->executable, graph->nodes[at], &node),
            kStarting);
      graph->launches[at] = launches_[at];
    } else {
      check(cudaLaunchKernel(node.func, node.gridDim, node.blockDim, node.kernelParams,
                             node.sharedMemBytes, stream),
            kStarting);
    }
  }
  if (has_graph) check(cudaGraphLaunch(graph->executable, stream), kStarting);
}

}  // namespace hornbeam::cuda
