#include "backend/cuda/leaf_values.cuh"

namespace hornbeam::cuda {
namespace {

__global__ void add_leaves(PageView page, const LeafValues::Step* __restrict__ steps,
                           const FinishedNode* nodes, const float* __restrict__ values,
                           int32_t outputs, float* __restrict__ margins, int64_t plane_stride) {
  for (const int64_t row : each_index(page.rows)) {
    int32_t at = 0;
    for (LeafValues::Step step = steps[0]; step.left >= 0; step = steps[at]) {
      if (step.uses_router) {
        const Router& router = nodes[at].router;
        at = step.left + router.goes_right(page.code(row, router.column));
      } else {
        const uint8_t code = __ldg(page.group_at(step.offset) + row * step.stride + step.byte);
        at = step.left + Router::is_above(code, step.shift, step.limit);
      }
    }
    for (int32_t output = 0; output < outputs; ++output) {
      margins[output * plane_stride + row] += values[int64_t{at} * outputs + output];
    }
  }
}

}  // namespace

void LeafValues::use_tree(const FinishedTree& finished) {
  std::vector<Step> steps;
  bool any_router = false;
  for (const auto& [left, growth, router] : finished.nodes) {
    const bool uses_router =
        left >= 0 && (router.column.storage != Storage::kBytes || router.right_codes != nullptr);
    any_router |= uses_router;
    steps.push_back({left, static_cast<uint32_t>(router.column.offset), router.limit,
                     router.column.byte, router.column.stride, static_cast<uint8_t>(router.shift),
                     uses_router});
  }
  gpu_.upload<Step>(steps, steps_);
  gpu_.upload(finished.leaf_values, values_);
  if (any_router) gpu_.upload(finished.nodes, nodes_);
  outputs_ = static_cast<int32_t>(finished.leaf_values.size() / steps.size());
}

void LeafValues::add(const PageView& page, float* margins, int64_t plane_stride) const {
  gpu_.launch(add_leaves, gpu_.grid_for(page.rows), page, steps_.data(), nodes_.data(),
              values_.data(), outputs_, margins, plane_stride);
}

}  // namespace hornbeam::cuda
