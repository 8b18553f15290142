// A thread takes one row through the trees. With many trees, nodes shrink to eight bytes, a thread
// walks several trees at once to hide their latency, and a block first copies its rows to shared
// memory, column by column so that a warp never meets a bank conflict.
#include <algorithm>

#include "backend/cuda/complete_trees.cuh"
#include "backend/cuda/kernels.cuh"
#include "backend/cuda/page_window.cuh"
#include "backend/cuda/predict_values.cuh"
#include "base/caller.h"
#include "compute/packed_forest.h"

namespace hornbeam::cuda {
namespace scoring {
namespace {

constexpr int kTogether = 4;
constexpr int kMostBlockRows = 1024;
constexpr int kFewestBlockRows = 64;

// Siblings differ in the lowest bit of their numbers. A row goes to the child at `jump` unless its
// value, negated if the split says so, is at least `bound`. A missing value never is.
struct alignas(8) SmallNode {
  static constexpr uint32_t kNegated = 1;  // at a categorical split: missing values go right
  static constexpr uint32_t kCategorical = 2;
  static constexpr int32_t kMostColumns = 1 << 14;
  static constexpr int32_t kMostInTree = 1 << 16;

  float bound;    // at a categorical split, as PackedNode::threshold
  uint32_t bits;  // from the lowest: those two, 14 of the column, and 16 of the jump

  __device__ uint32_t column_times_four() const { return bits & 0xfffc; }
  __device__ uint32_t jump() const { return bits >> 16; }

  template <bool kHasCategories>
  __device__ bool takes_other_child(float value, const uint32_t* category_words) const {
    if (kHasCategories && (bits & kCategorical) != 0) {
      return PackedNode{bound, 0, 0, (bits & kNegated) != 0, true}.goes_right(value,
                                                                              category_words);
    }
    return bits_as<float>(bits_as<uint32_t>(value) + (bits << 31)) >= bound;
  }
};

// A tree has an odd number of nodes, so one gap before each puts every root at an odd number.
HB_PORTABLE uint32_t small_root(const PackedTree* trees, int32_t index) {
  return static_cast<uint32_t>(trees[index].first_node - trees[0].first_node) + index + 1;
}

__global__ void shrink_nodes(const ForestView forest, SmallNode* small) {
  const PackedTree tree = forest.trees[blockIdx.x];
  for (int32_t position = threadIdx.x; position < tree.nodes; position += blockDim.x) {
    const PackedNode node = forest.nodes[tree.first_node + position];
    // A value is below a threshold if its negative is above the threshold's.
    const bool negated = node.missing_right && !node.categorical;
    small[small_root(forest.trees, blockIdx.x) + position] = {
        negated ? nextafterf(-node.threshold, float_infinity()) : node.threshold,
        (node.missing_right ? SmallNode::kNegated : 0) |
            (node.categorical ? SmallNode::kCategorical : 0) | node.column << 2 |
            static_cast<uint32_t>(node.to_left + negated) << 16};
  }
}

// Trees that a thread walks at once. Places after `count` repeat a tree.
struct alignas(16) TreeBatch {
  uint32_t roots[kTogether];
  uint32_t to_values[kTogether];  // from a node's number to its leaf value, modulo 2^32
  int32_t count;
  int32_t depth;
  int32_t output;  // -1 unless they all add a single value to one output
  int32_t unused;
  int32_t indices[kTogether];
};

struct SmallForest {
  const SmallNode* nodes;
  const TreeBatch* batches;
  int32_t batch_count;
  int32_t columns;
};

template <bool kHasCategories, class Value>
__device__ void walk_tree_batches(const ForestPass& pass, const ForestView& forest,
                                  const SmallForest& small, int64_t row, const Value& value_at) {
  constexpr int32_t kStepsBetweenChecks = 4;
  constexpr int32_t kStepsBeforeChecks = 10;
  int32_t output = -1;
  float sum = 0;
  for (int32_t number = 0; number < small.batch_count; ++number) {
    const TreeBatch& batch = small.batches[number];
    uint32_t at[kTogether];
#pragma unroll
    for (int i = 0; i < kTogether; ++i) at[i] = batch.roots[i];
    for (int32_t left = batch.depth, steps = kStepsBeforeChecks; left > 0;
         steps = kStepsBetweenChecks) {
      uint32_t jumps = 0;
      for (steps = lesser(steps, left), left -= steps; steps > 0; --steps) {
        jumps = 0;
#pragma unroll
        for (int i = 0; i < kTogether; ++i) {
          const auto node =
              bits_as<SmallNode>(__ldg(reinterpret_cast<const uint2*>(small.nodes) + at[i]));
          at[i] += node.jump();
          if (node.takes_other_child<kHasCategories>(value_at(node), forest.category_words)) {
            at[i] ^= 1;
          }
          jumps |= node.bits;
        }
      }
      if (jumps >> 16 == 0) break;
    }
    if (batch.output != output) {
      if (output >= 0) pass.out[output * pass.plane_stride + row] = sum;
      output = batch.output;
      if (output >= 0) sum = pass.out[output * pass.plane_stride + row];
    }
#pragma unroll
    for (int i = 0; i < kTogether; ++i) {
      if (i >= batch.count) continue;
      if (output >= 0) {
        sum += __ldg(forest.leaf_values + (at[i] + batch.to_values[i]));
      } else {
        pass.record(forest, batch.indices[i], row, static_cast<int32_t>(at[i] - batch.roots[i]));
      }
    }
  }
  if (output >= 0) pass.out[output * pass.plane_stride + row] = sum;
}

template <bool kHasCategories, class Values>
__global__ void __launch_bounds__(kMostBlockRows)
    pass_shared_rows(const ForestPass pass, const ForestView forest, const SmallForest small,
                     const Values values, int64_t first_row, int64_t end_row) {
  extern __shared__ float block_values[];
  const int64_t row = first_row + int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (row >= end_row) return;
  float* mine = block_values + threadIdx.x;
  for (int32_t column = 0; column < small.columns; ++column) {
    mine[column * blockDim.x] = as_feature(values(row, column));
  }
  walk_tree_batches<kHasCategories>(pass, forest, small, row, [&](const SmallNode& node) {
    return *reinterpret_cast<const float*>(reinterpret_cast<const std::byte*>(mine) +
                                           node.column_times_four() * blockDim.x);
  });
}

template <class Values>
__global__ void pass_wide_rows(const ForestPass pass, const ForestView forest,
                               const SmallForest small, const Values values, int64_t first_row,
                               int64_t end_row) {
  for (const int64_t offset : each_index(end_row - first_row)) {
    const int64_t row = first_row + offset;
    walk_tree_batches<true>(pass, forest, small, row, [&](const SmallNode& node) {
      return node.jump() == 0 ? 0 : as_feature(values(row, node.column_times_four() / 4));
    });
  }
}

// Needs no set-up, and takes any forest.
template <class Values>
__global__ void pass_rows(const ForestPass pass, const ForestView forest, const Values values,
                          int64_t first_row, int64_t end_row) {
  for (const int64_t offset : each_index(end_row - first_row)) {
    const int64_t row = first_row + offset;
    for (int32_t index = 0; index < forest.tree_count; ++index) {
      const PackedNode* nodes = forest.nodes + forest.trees[index].first_node;
      int32_t at = 0;
      for (PackedNode node = nodes[0]; !node.is_leaf(); node = nodes[at]) {
        at += node.to_left +
              node.goes_right(as_feature(values(row, node.column)), forest.category_words);
      }
      pass.record(forest, index, row, at);
    }
  }
}

bool suits_small_nodes(const ForestPass& pass) {
  const auto trees = pass.forest->trees(pass.first_tree, pass.end_tree);
  const int64_t columns = std::ssize(pass.forest->used_columns());
  return trees.size() >= 2 * kTogether && columns > 0 && columns <= SmallNode::kMostColumns &&
         std::ranges::all_of(trees, [](const PackedTree& tree) {
           return tree.nodes < SmallNode::kMostInTree && tree.first_value < (1 << 30);
         });
}

std::vector<TreeBatch> batch_trees(const ForestPass& pass) {
  const auto trees = pass.forest->trees(pass.first_tree, pass.end_tree);
  std::vector<TreeBatch> batches;
  for (const int32_t index : pass.forest->order_by_output(pass.first_tree, pass.end_tree)) {
    const PackedTree& tree = trees[index];
    const bool adds_one = pass.result == ForestPass::Result::kAddValues && tree.width == 1;
    const int32_t output = adds_one ? tree.output : -1;
    if (batches.empty() || batches.back().count == kTogether || batches.back().output != output) {
      batches.push_back({.output = output});
    }
    TreeBatch& batch = batches.back();
    for (int i = batch.count; i < kTogether; ++i) {
      batch.roots[i] = small_root(trees.data(), index);
      batch.to_values[i] = static_cast<uint32_t>(tree.first_value) - batch.roots[i];
      batch.indices[i] = index;
    }
    ++batch.count;
    batch.depth = greater(batch.depth, tree.depth);
  }
  return batches;
}

template <class Kernel>
void allow_all_shared_memory(const Gpu& gpu, Kernel kernel) {
  const CurrentGpu current(gpu.device().cuda_ordinal);
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             gpu.shared_bytes_per_block()),
        "asking for shared memory");
}

// 0 if the rows are better read where they lie. Large blocks share the nodes that they fetch, but
// the first-level cache is what shared memory leaves over.
int rows_per_block(const Gpu& gpu, const ForestPass& pass, int64_t rows) {
  const int64_t columns = std::ssize(pass.forest->used_columns());
  int64_t steps = 0;
  for (const PackedTree& tree : pass.forest->trees(pass.first_tree, pass.end_tree)) {
    steps += tree.depth;
  }
  const int64_t fitting = gpu.shared_bytes_per_block() / (columns * int64_t{sizeof(float)});
  if (fitting < kFewestBlockRows || steps < columns) return 0;
  const int64_t spread = ceil_div<int64_t>(rows, gpu.multiprocessors());
  const int64_t wanted = lesser(fitting * 7 / 8, spread) / kWarp * kWarp;
  return static_cast<int>(clamped<int64_t>(wanted, kFewestBlockRows, kMostBlockRows));
}

// In launches short enough for an interrupt to be noticed between them.
template <class Launch>
void in_launches(Gpu& gpu, int64_t rows, int64_t rows_per_launch, const Launch& launch) {
  const int64_t step = greater<int64_t>(1 << 17, rows_per_launch);
  for (int64_t first = 0; first < rows; first += step) {
    if (first > 0) {
      gpu.synchronize();
      poll_interrupt();
    }
    launch(first, lesser(rows, first + step));
  }
}

template <class Values>
void run(Gpu& gpu, const ForestPass& pass, const Values& values, int64_t rows) {
  const ForestView forest = pass.view();
  const int64_t rows_per_launch = (int64_t{1} << 30) / forest.tree_count;
  if (const auto complete = CompleteTrees::of(gpu, pass, rows)) {
    allow_all_shared_memory(gpu, pass_complete_trees<Values>);
    return in_launches(gpu, rows, 16 * rows_per_launch, [&](int64_t first, int64_t end) {
      gpu.launch(pass_complete_trees<Values>, complete->grid_for(gpu, end - first), pass,
                 complete->view(), values, first, end);
    });
  }
  if (!suits_small_nodes(pass)) {
    return in_launches(gpu, rows, rows_per_launch, [&](int64_t first, int64_t end) {
      gpu.launch(pass_rows<Values>, gpu.grid_for(end - first), pass, forest, values, first, end);
    });
  }
  const auto trees = pass.forest->trees(pass.first_tree, pass.end_tree);
  const Buffer<SmallNode> nodes(
      gpu, small_root(trees.data(), forest.tree_count - 1) + trees.back().nodes,
      Residence::kResident);
  gpu.launch(shrink_nodes, {static_cast<unsigned>(forest.tree_count)}, forest, nodes.data());
  const Buffer<TreeBatch> batches = gpu.upload(batch_trees(pass));
  const SmallForest small{nodes.data(), batches.data(), static_cast<int32_t>(batches.size()),
                          static_cast<int32_t>(pass.forest->used_columns().size())};

  const int block_rows = rows_per_block(gpu, pass, rows);
  if (block_rows == 0) {
    return in_launches(gpu, rows, rows_per_launch, [&](int64_t first, int64_t end) {
      gpu.launch(pass_wide_rows<Values>, gpu.grid_for(end - first), pass, forest, small, values,
                 first, end);
    });
  }
  const auto kernel = pass.forest->has_categories() ? pass_shared_rows<true, Values>
                                                    : pass_shared_rows<false, Values>;
  allow_all_shared_memory(gpu, kernel);
  in_launches(gpu, rows, 8 * rows_per_launch, [&](int64_t first, int64_t end) {
    const Grid grid{static_cast<unsigned>(ceil_div<int64_t>(end - first, block_rows)), block_rows,
                    sizeof(float) * block_rows * small.columns};
    gpu.launch(kernel, grid, pass, forest, small, values, first, end);
  });
}

bool holds_plain_floats(const ColumnView& column) {
  return column.values.data != nullptr && column.values.type == ValueType::kFloat32 &&
         column.validity == nullptr && column.recode == nullptr && is_missing(column.missing);
}

}  // namespace
}  // namespace scoring

void CudaBackend::predict(const ForestPass& pass, const Batch& batch) {
  const std::vector<int32_t>& used = pass.forest->used_columns();
  if (batch.sparse) {
    return scoring::run(gpu_, pass, scoring::SparseValues{*batch.sparse, gpu_.upload(used).data()},
                        batch.rows);
  }
  std::vector<ColumnView> views;
  std::vector<scoring::FloatValues::Column> floats;
  for (const int32_t index : used) {
    const bool exists = index < std::ssize(batch.columns);
    const ArrayView values =
        views.emplace_back(exists ? batch.columns[index] : ColumnView()).values;
    floats.push_back({static_cast<const float*>(values.data), values.stride / 4});
  }
  if (std::all_of(views.begin(), views.end(), scoring::holds_plain_floats)) {
    return scoring::run(gpu_, pass, scoring::FloatValues{gpu_.upload(floats).data()}, batch.rows);
  }
  scoring::run(gpu_, pass, scoring::AnyValues{ResidentBatch(gpu_, batch, views).view().columns},
               batch.rows);
}

void CudaBackend::predict(const ForestPass& pass, const BinnedMatrix& matrix, const Page& page) {
  if (!binning_ || binning_->host != matrix.binning) binning_.emplace(gpu_, matrix.binning);
  PageWindow window(gpu_);
  PageParts parts;
  if (!window.is_resident(page)) parts = matrix.binning->parts_holding(pass.forest->used_columns());
  const PageView shown = window.show(*matrix.binning, page, parts);
  const Buffer<int32_t> used = gpu_.upload(pass.forest->used_columns());
  scoring::run(gpu_, pass, scoring::BinnedValues{shown, binning_->view(), used.data()}, shown.rows);
}

}  // namespace hornbeam::cuda
