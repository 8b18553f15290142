#include "backend/cuda/block.cuh"
#include "backend/cuda/fixed_gradients.cuh"

namespace hornbeam::cuda {
namespace {

constexpr int32_t kMostLayersOfBlocks = 1024;
constexpr int kPairsInFlight = 8;

// Calls use(pair) for this thread's share of the pairs, and perhaps for some zeros.
template <class Use>
__device__ void for_my_pairs(const GradientPair* pairs, int64_t rows, Use use) {
  constexpr int64_t kTile = kBlock * kPairsInFlight;
  for (int64_t first = blockIdx.x * kTile + threadIdx.x; first < rows; first += gridDim.x * kTile) {
    GradientPair loaded[kPairsInFlight];
#pragma unroll
    for (int i = 0; i < kPairsInFlight; ++i) {
      loaded[i] = first + i * kBlock < rows ? pairs[first + i * kBlock] : GradientPair{};
    }
#pragma unroll
    for (const GradientPair pair : loaded) use(pair);
  }
}

__global__ void __launch_bounds__(kBlock)
    measure_planes(GradientPlanes gradients, int64_t rows, GradientRange* ranges) {
  await_earlier_kernels();
  for (int32_t plane = blockIdx.y; plane < gradients.count; plane += gridDim.y) {
    GradientRange mine;
    for_my_pairs(gradients.plane(plane), rows, [&](GradientPair pair) { mine.add(pair); });
    mine = block_reduce(mine, [](GradientRange a, const GradientRange& b) {
      a.merge(b);
      return a;
    });
    if (threadIdx.x != 0) continue;
    GradientRange& range = ranges[plane];
    atomicMax(&range.largest_gradient, mine.largest_gradient);
    atomicMax(&range.largest_hessian, mine.largest_hessian);
    atomicMin(&range.smallest_hessian, mine.smallest_hessian);
    add_atomically(&range.nonzero_gradients, mine.nonzero_gradients);
    add_atomically(&range.gradient_exponents, mine.gradient_exponents);
  }
}

__global__ void __launch_bounds__(kBlock)
    sum_planes(GradientPlanes gradients, int64_t rows, const FixedScale* scales, bool wide,
               GradientSum* totals) {
  await_earlier_kernels();
  for (int32_t plane = blockIdx.y; plane < gradients.count; plane += gridDim.y) {
    const FixedScale scale = scales[plane];
    const NarrowLimb narrow(scale, 0);
    GradientSum total{};
    for_my_pairs(gradients.plane(plane), rows, [&](GradientPair pair) {
      const int2 limbs = narrow.of(pair);
      total += wide ? scale.to_fixed(pair) : GradientSum{limbs.x, limbs.y};
    });
    total = block_reduce(total, Plus());
    if (threadIdx.x != 0) continue;
    add_atomically(&totals[plane].gradient, total.gradient);
    add_atomically(&totals[plane].hessian, total.hessian);
  }
}

// Few blocks, because each ends with atomics on the same words.
Grid reduction_grid(const Gpu& gpu, int64_t rows, int32_t planes) {
  const int64_t threads =
      lesser<int64_t>(ceil_div<int64_t>(rows, kPairsInFlight), 4 * kBlock * gpu.multiprocessors());
  return gpu.grid_for(threads, lesser(planes, kMostLayersOfBlocks));
}

}  // namespace

void GradientMeter::add(GradientPlanes gradients, int64_t rows) {
  gpu_.launch_early(measure_planes, reduction_grid(gpu_, rows, gradients.count), gradients, rows,
                    ranges_.data());
}

void add_to_root(Gpu& gpu, const TreeView& tree, bool wide, GradientPlanes gradients,
                 int64_t rows) {
  gpu.launch_early(sum_planes, reduction_grid(gpu, rows, gradients.count), gradients, rows,
                   tree.scales, wide, tree.nodes.sums(0));
}

}  // namespace hornbeam::cuda
