#include "backend/cpu/predict/record_leaves.h"

#include <cstring>

namespace hornbeam::cpu::scoring {
namespace {

// Vector leaves are added a few outputs at a time, and the last few may read past the leaf.
void add_vector_leaves(const ForestPass& pass, std::span<const int32_t> indices,
                       const int32_t* leaves, int32_t stride, int64_t first_row, int32_t rows) {
  constexpr int32_t kOutputs = 8;
  using Sums = float __attribute__((vector_size(kOutputs * sizeof(float))));
  const ForestView forest = pass.view();
  const PackedTree& first = forest.trees[indices.front()];
  const int64_t width = first.width;
  for (int32_t output = 0; output < width; output += kOutputs) {
    const int64_t outputs = lesser<int64_t>(kOutputs, width - output);
    float* out = pass.out + (first.output + output) * pass.plane_stride + first_row;
    for (int32_t row = 0; row < rows; ++row) {
      Sums sums{};
      for (int64_t k = 0; k < outputs; ++k) sums[k] = out[k * pass.plane_stride + row];
      const int32_t* leaf = leaves + row;
      for (const int32_t index : indices) {
        Sums values;
        std::memcpy(&values,
                    forest.leaf_values + forest.trees[index].first_value + *leaf * width + output,
                    sizeof values);
        sums += values;
        leaf += stride;
      }
      for (int64_t k = 0; k < outputs; ++k) out[k * pass.plane_stride + row] = sums[k];
    }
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
