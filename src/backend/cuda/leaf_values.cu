#include <algorithm>

#include "backend/cuda/leaf_values.cuh"

namespace hornbeam::cuda {
namespace {

constexpr int32_t kMostSharedSteps = 2048;

__global__ void __launch_bounds__(kBlock)
    add_leaves(PageView page, const Step* steps, const FinishedNode* nodes, const float* values,
               int32_t outputs, float* margins, int64_t plane_stride) {
  await_earlier_kernels();
  for (const int64_t row : each_index(page.rows)) {
    const float first_margin = margins[row];  // arrives during the walk
    const int32_t leaf =
        leaf_of(page, row, steps, [&](int32_t at) -> const Router& { return nodes[at].router; });
    const float* leaf_values = values + int64_t{leaf} * outputs;
    margins[row] = first_margin + leaf_values[0];
    for (int32_t output = 1; output < outputs; ++output) {
      margins[output * plane_stride + row] += leaf_values[output];
    }
  }
}

// The same for one output and rows of kWords words, all of whose splits fit a Step. The row lies in
// registers and the tree in shared memory, so the kernel runs at the speed of reading the page.
template <int kWords>
__global__ void __launch_bounds__(kBlock)
    add_leaves_of_short_rows(PageView page, const Step* steps, int32_t count, const float* values,
                             float* margins) {
  struct alignas(4) ShortStep {
    uint32_t byte : 5, shift : 1, : 2, limit : 8, left : 16;
  };
  struct alignas(16) Row {
    uint32_t words[kWords];
  };
  __shared__ uint32_t short_steps[kMostSharedSteps];
  await_earlier_kernels();
  for (int32_t at = threadIdx.x; at < count; at += kBlock) {
    const Step step = steps[at];
    short_steps[at] = bits_as<uint32_t>(
        ShortStep{step.byte, step.shift, step.limit, static_cast<uint32_t>(greater(step.left, 0))});
  }
  __syncthreads();
  for (const int64_t row : each_index(page.rows)) {
    const float margin = margins[row];
    const Row codes = reinterpret_cast<const Row*>(page.dense)[row];
    uint32_t at = 0;
    for (auto step = bits_as<ShortStep>(short_steps[0]); step.left != 0;
         step = bits_as<ShortStep>(short_steps[at])) {
      uint32_t code = __byte_perm(codes.words[0], codes.words[1], step.byte % 8);
#pragma unroll
      for (uint32_t pair = 1; pair < kWords / 2; ++pair) {
        const uint32_t other =
            __byte_perm(codes.words[2 * pair], codes.words[2 * pair + 1], step.byte % 8);
        if (step.byte / 8 == pair) code = other;
      }
      at = step.left + Router::is_above(code & 0xff, step.shift, step.limit);
    }
    margins[row] = margin + values[at];
  }
}

}  // namespace

PageParts LeafValues::parts_read(const Binning& binning, const FinishedTree& finished) {
  PageParts parts;
  for (const FinishedNode& node : finished.nodes) {
    if (node.left < 0) continue;
    const BinnedColumn& column = node.router.column;
    if (column.storage == Storage::kSparse) {
      parts.sparse = true;
      continue;
    }
    const auto block =
        std::ranges::lower_bound(binning.blocks, column.offset, {}, &ColumnBlock::offset);
    parts.blocks.push_back(static_cast<int32_t>(block - binning.blocks.begin()));
  }
  std::ranges::sort(parts.blocks);
  parts.blocks.erase(std::unique(parts.blocks.begin(), parts.blocks.end()), parts.blocks.end());
  return parts;
}

void LeafValues::use_tree(const FinishedTree& finished) {
  std::vector<Step> steps;
  steps.reserve(finished.nodes.size());
  for (const FinishedNode& node : finished.nodes) {
    steps.push_back(node.left < 0 ? Step() : Step(node.left, node.router));
  }
  gpu_.upload<Step>(steps, steps_);
  gpu_.upload(finished.leaf_values, values_);
  if (std::ranges::any_of(steps, [](Step step) { return step.uses_router; }))
    gpu_.upload(finished.nodes, nodes_);
  outputs_ = finished.outputs();
  step_count_ = static_cast<int32_t>(steps.size());
  const bool reads_first_block = std::ranges::all_of(
      steps, [](Step step) { return !step.uses_router && step.offset_words == 0; });
  short_row_bytes_ = reads_first_block && outputs_ == 1 && step_count_ <= kMostSharedSteps
                         ? steps[0].stride_words * Step::kWord
                         : 0;
}

void LeafValues::add(const PageView& page, float* margins, int64_t plane_stride) const {
  if (short_row_bytes_ >= 16) {
    return gpu_.launch_early(
        short_row_bytes_ == 16 ? add_leaves_of_short_rows<4> : add_leaves_of_short_rows<8>,
        gpu_.grid_for(page.rows), page, steps_.data(), step_count_, values_.data(), margins);
  }
  gpu_.launch_early(add_leaves, gpu_.grid_for(page.rows), page, steps_.data(), nodes_.data(),
                    values_.data(), outputs_, margins, plane_stride);
}

void LeafValues::add_on_host(const PageView& page, float* margins, int64_t plane_stride) {
  page_margins_.ensure(gpu_, outputs_ * page.rows, Residence::kResident);
  const auto on_gpu = [&](int32_t output) { return page_margins_.data() + output * page.rows; };
  const size_t bytes = page.rows * sizeof(float);
  for (int32_t output = 0; output < outputs_; ++output) {
    gpu_.copy(on_gpu(output), margins + output * plane_stride, bytes);
  }
  add(page, on_gpu(0), page.rows);
  for (int32_t output = 0; output < outputs_; ++output) {
    gpu_.copy(margins + output * plane_stride, on_gpu(output), bytes);
  }
}

}  // namespace hornbeam::cuda
