#include "backend/cuda/block.cuh"
#include "backend/cuda/fixed_gradients.cuh"

namespace hornbeam::cuda {
namespace {

constexpr int32_t kMostLayersOfBlocks = 1024;

__global__ void measure_planes(const GradientPair* gradients, int64_t rows, int32_t planes,
                               GradientRange* ranges) {
  for (int32_t plane = blockIdx.y; plane < planes; plane += gridDim.y) {
    GradientRange mine;
    const GradientPair* pairs = gradients + plane * rows;
#pragma unroll 4
    for (const int64_t row : each_index(rows)) mine.add(pairs[row]);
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

__global__ void convert_planes(const GradientPair* __restrict__ gradients, int64_t rows,
                               int32_t planes, const FixedScale* scales, int32_t limbs,
                               int2* __restrict__ layers, GradientSum* totals) {
  constexpr int kBits = GradientLayers::kLimbBits;
  constexpr int64_t kLowMask = (int64_t{1} << kBits) - 1;
  for (int32_t plane = blockIdx.y; plane < planes; plane += gridDim.y) {
    const FixedScale scale = scales[plane];
    int2* out = layers + plane * limbs * rows;
    GradientSum total{};
#pragma unroll 4
    for (const int64_t row : each_index(rows)) {
      const GradientSum fixed = scale.to_fixed(gradients[plane * rows + row]);
      total += fixed;
      if (limbs == 1) {
        out[row] = make_int2(fixed.gradient, fixed.hessian);
      } else {
        out[row] = make_int2(fixed.gradient & kLowMask, fixed.hessian & kLowMask);
        out[rows + row] = make_int2(fixed.gradient >> kBits, fixed.hessian >> kBits);
      }
    }
    total = block_reduce(total, Plus());
    if (threadIdx.x != 0) continue;
    add_atomically(&totals[plane].gradient, total.gradient);
    add_atomically(&totals[plane].hessian, total.hessian);
  }
}

// Few blocks, because each ends with atomics on the same words.
Grid reduction_grid(const Gpu& gpu, int64_t rows, int32_t planes) {
  const int64_t threads =
      lesser<int64_t>(ceil_div<int64_t>(rows, 4), 8 * kBlock * gpu.multiprocessors());
  return gpu.grid_for(threads, lesser(planes, kMostLayersOfBlocks));
}

}  // namespace

std::vector<GradientRange> FixedGradients::measure(const GradientPair* gradients, int32_t planes) {
  gpu_.upload<GradientRange>(std::vector<GradientRange>(planes), ranges_);
  gpu_.launch(measure_planes, reduction_grid(gpu_, rows_, planes), gradients, rows_, planes,
              ranges_.data());
  return ranges_.to_host(0, planes);
}

void FixedGradients::convert(const TreeView& tree, const TreeStart& start) {
  planes_ = tree.planes();
  limbs_ = start.wide ? 2 : 1;
  pairs_.ensure(gpu_, tree.planes() * limbs_ * rows_);
  gpu_.fill_zero(tree.nodes.sums(0), tree.planes() * sizeof(GradientSum));
  gpu_.launch(convert_planes, reduction_grid(gpu_, rows_, tree.planes()), start.gradients, rows_,
              tree.planes(), tree.scales, limbs_, pairs_.data(), tree.nodes.sums(0));
}

GradientLayers FixedGradients::of_page(const Page& page) {
  const int2* first = pairs_.data() + page.first_row;
  // A page's share of the GPU's memory has room for two layers.
  if (!gpu_.is_overflow(first) || planes_ * limbs_ > 2) return {first, rows_, limbs_};
  window_.ensure(gpu_, planes_ * limbs_ * page.rows, Residence::kResident);
  for (int32_t layer = 0; layer < planes_ * limbs_; ++layer) {
    gpu_.copy(window_.data() + layer * page.rows, first + layer * rows_, page.rows * sizeof(int2));
  }
  return {window_.data(), page.rows, limbs_};
}

}  // namespace hornbeam::cuda
