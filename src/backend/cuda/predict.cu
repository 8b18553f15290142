#include <algorithm>

#include "backend/cuda/kernels.cuh"
#include "base/caller.h"
#include "compute/packed_forest.h"

namespace hornbeam::cuda {
namespace {

// Each of these reads a row's value in the forest's n-th used column.
struct FloatValues {
  struct alignas(16) Column {
    const float* values;
    int64_t step;
  };
  const Column* columns;

  __device__ float operator()(int64_t row, int32_t used) const {
    const Column column = columns[used];
    return column.values[row * column.step];
  }
};

struct AnyValues {
  const ColumnView* columns;

  __device__ float operator()(int64_t row, int32_t used) const {
    return columns[used].values.data != nullptr ? columns[used].at(row) : missing_value();
  }
};

struct SparseValues {
  SparseView rows;
  const int32_t* columns;

  __device__ float operator()(int64_t row, int32_t used) const {
    return rows.at(row, columns[used]);
  }
};

struct BinnedValues {
  PageView page;
  BinningView binning;
  const int32_t* columns;

  __device__ float operator()(int64_t row, int32_t used) const {
    const int32_t index = columns[used];
    if (index < 0 || index >= binning.column_count) return missing_value();
    const BinnedColumn& column = binning.columns[index];
    return binning.edges[column.first_cell + page.code(row, column)];
  }
};

template <class Values>
__global__ void pass_rows(const ForestPass pass, const ForestView forest, const Values values,
                          int64_t first_row, int64_t rows) {
  for (const int64_t offset : each_index(rows)) {
    const int64_t row = first_row + offset;
    for (int32_t index = 0; index < forest.tree_count; ++index) {
      const PackedNode* nodes = forest.nodes + forest.trees[index].first_node;
      int32_t at = 0;
      for (PackedNode node = nodes[0]; node.left != at; node = nodes[at]) {
        at = node.left +
             node.goes_right(as_feature(values(row, node.column)), forest.category_words);
      }
      pass.record(forest, index, row, at);
    }
  }
}

// In launches short enough for an interrupt to be noticed between them.
template <class Values>
void run(Gpu& gpu, const ForestPass& pass, const Values& values, int64_t rows) {
  const ForestView forest = pass.forest->view(pass.first_tree, pass.end_tree);
  const int64_t step = greater<int64_t>(1 << 17, (int64_t{1} << 30) / forest.tree_count);
  for (int64_t first = 0; first < rows; first += step) {
    if (first > 0) {
      gpu.synchronize();
      poll_interrupt();
    }
    const int64_t count = lesser(step, rows - first);
    gpu.launch(pass_rows<Values>, gpu.grid_for(count), pass, forest, values, first, count);
  }
}

bool holds_plain_floats(const ColumnView& column) {
  return column.values.data != nullptr && column.values.type == ValueType::kFloat32 &&
         column.validity == nullptr && column.recode == nullptr && is_missing(column.missing);
}

}  // namespace

void predict(Gpu& gpu, const ForestPass& pass, const Batch& batch) {
  const std::vector<int32_t>& used = pass.forest->used_columns();
  if (batch.sparse) {
    return run(gpu, pass, SparseValues{*batch.sparse, gpu.upload(used).data()}, batch.rows);
  }
  std::vector<ColumnView> views;
  std::vector<FloatValues::Column> floats;
  for (const int32_t index : used) {
    const bool exists = index >= 0 && index < std::ssize(batch.columns);
    const ArrayView values =
        views.emplace_back(exists ? batch.columns[index] : ColumnView()).values;
    floats.push_back({static_cast<const float*>(values.data), values.stride / 4});
  }
  if (std::all_of(views.begin(), views.end(), holds_plain_floats)) {
    return run(gpu, pass, FloatValues{gpu.upload(floats).data()}, batch.rows);
  }
  run(gpu, pass, AnyValues{ResidentBatch(gpu, batch, views).view().columns}, batch.rows);
}

void predict(Gpu& gpu, const ForestPass& pass, const ResidentBinning& binning,
             const PageView& page) {
  const Buffer<int32_t> used = gpu.upload(pass.forest->used_columns());
  run(gpu, pass, BinnedValues{page, binning.view(), used.data()}, page.rows);
}

}  // namespace hornbeam::cuda
