#include <algorithm>

#include "backend/cuda/leaf_values.cuh"

namespace hornbeam::cuda {
namespace {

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
  outputs_ = static_cast<int32_t>(finished.leaf_values.size() / steps.size());
}

void LeafValues::add(const PageView& page, float* margins, int64_t plane_stride) const {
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
