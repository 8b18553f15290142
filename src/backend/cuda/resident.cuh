#pragma once

#include <vector>

#include "backend/cuda/gpu.cuh"
#include "compute/batch_view.h"
#include "data/binning.h"
#include "data/table.h"

// Descriptions of data, copied to the GPU for kernels to read.
namespace hornbeam::cuda {

class ResidentBatch {
 public:
  ResidentBatch(Gpu& gpu, const Batch& batch) : ResidentBatch(gpu, batch, batch.columns) {}

  // With other views of the batch's values in place of its columns.
  ResidentBatch(Gpu& gpu, const Batch& batch, std::vector<ColumnView> columns) {
    for (ColumnView& column : columns) {
      if (column.recode == nullptr) continue;
      // A table with no entries still has to be told from no table.
      const Buffer<int32_t>& table = recodes_.emplace_back(gpu, column.recode_size + 1);
      gpu.copy(table.data(), column.recode, column.recode_size * sizeof(int32_t));
      column.recode = table.data();
    }
    columns_ = gpu.upload(columns);
    view_ = {batch.rows, columns_.data(), batch.sparse.value_or(SparseView())};
  }

  const BatchView& view() const { return view_; }

 private:
  std::vector<Buffer<int32_t>> recodes_;
  Buffer<ColumnView> columns_;
  BatchView view_;
};

struct ResidentBinning {
  std::shared_ptr<const Binning> host;
  Buffer<BinnedColumn> columns;
  Buffer<float> edges;

  ResidentBinning(Gpu& gpu, std::shared_ptr<const Binning> binning)
      : host(std::move(binning)),
        columns(gpu.upload(host->columns)),
        edges(gpu.upload(host->edges)) {}

  BinningView view() const { return {columns.data(), edges.data(), host->schema.columns}; }
};

}  // namespace hornbeam::cuda
