#include <algorithm>
#include <cstring>

#include "backend/cpu/predict/walk.h"

namespace hornbeam::cpu::scoring {
namespace {

void add_four(const float* values, float* sums) {
  using Four = float __attribute__((vector_size(4 * sizeof(float))));
  Four terms;
  std::memcpy(&terms, values, sizeof terms);
  *reinterpret_cast<Four*>(sums) += terms;
}

// Vector leaves are added eight outputs at a time, and the last eight may read past the leaf.
void add_vector_leaves(const ForestPass& pass, std::span<const int32_t> indices,
                       const int32_t* leaves, int32_t stride, int64_t first_row, int32_t rows) {
  constexpr int64_t kOutputs = 8;
  const ForestView forest = pass.view();
  const PackedTree& first = forest.trees[indices.front()];
  const int64_t width = first.width;
  alignas(64) std::array<std::array<float, kOutputs>, kMostWalks> sums;  // NOLINT(*-member-init)
  std::fill_n(sums.begin(), rows, std::array<float, kOutputs>{});
  for (int64_t output = 0; output < width; output += kOutputs) {
    const auto for_each_sum = [&](const auto& use) {
      for (int64_t k = 0; k < lesser(kOutputs, width - output); ++k) {
        float* out = pass.out + (first.output + output + k) * pass.plane_stride + first_row;
        for (int32_t row = 0; row < rows; ++row) use(sums[row][k], out[row]);
      }
    };
    for_each_sum([](float& sum, float out) { sum = out; });
    const int32_t* reached = leaves;
    for (const int32_t index : indices) {
      const float* values = forest.leaf_values + forest.trees[index].first_value + output;
      for (int32_t row = 0; row < rows; ++row) {
        add_four(values + reached[row] * width, sums[row].data());
        add_four(values + reached[row] * width + 4, sums[row].data() + 4);
      }
      reached += stride;
    }
    for_each_sum([](float sum, float& out) { out = sum; });
  }
}

}  // namespace

void record_leaves(const ForestPass& pass, std::span<const int32_t> indices, const int32_t* leaves,
                   int32_t stride, int64_t first_row, int32_t rows) {
  const ForestView forest = pass.view();
  const bool adds = pass.result == ForestPass::Result::kAddValues;
  if (adds && forest.trees[indices.front()].width > 1) {
    return add_vector_leaves(pass, indices, leaves, stride, first_row, rows);
  }
  for (const int32_t index : indices) {
    const PackedTree& tree = forest.trees[index];
    float* out = pass.out + (adds ? tree.output : index) * pass.plane_stride + first_row;
    if (adds) {
      const float* values = forest.leaf_values + tree.first_value;
      for (int32_t row = 0; row < rows; ++row) out[row] += values[leaves[row]];
    } else {
      const int32_t* numbers = forest.node_numbers + tree.first_node;
      for (int32_t row = 0; row < rows; ++row) out[row] = static_cast<float>(numbers[leaves[row]]);
    }
    leaves += stride;
  }
}

}  // namespace hornbeam::cpu::scoring
