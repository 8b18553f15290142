#pragma once

#include <span>
#include <vector>

#include "backend/cuda/gpu.cuh"
#include "data/page.h"

namespace hornbeam::cuda {

// A sweep costs the same however few of a column block's columns a tree uses. So when it samples
// few enough, its byte columns are copied into full blocks of their own.
class PackedColumns {
 public:
  struct Block {
    int32_t stride;
    int64_t offset;
    std::span<const int32_t> columns;
  };

  // `matrix` must outlive this.
  PackedColumns(Gpu& gpu, const BinnedMatrix& matrix) : gpu_(gpu), matrix_(matrix) {}

  // Makes the copy if it pays and there is room. All pages must lie on the GPU.
  void use_columns(std::span<const int32_t> tree_columns);

  bool is_in_use() const { return !blocks_.empty(); }
  const std::vector<Block>& blocks() const { return blocks_; }

  // Has only those blocks.
  PageView view(size_t page_number) const {
    const Page& page = matrix_.pages[page_number];
    return {page.rows, page.padded_rows(), pages_[page_number].data()};
  }

  // Where a byte of a packed row comes from, as in BinnedColumn.
  struct Source {
    int64_t offset;
    uint8_t stride;
    uint8_t byte;
  };

 private:
  bool make_room(int64_t row_bytes);

  Gpu& gpu_;
  const BinnedMatrix& matrix_;
  std::vector<int32_t> columns_;
  std::vector<Block> blocks_;
  Buffer<Source> sources_;
  std::vector<Buffer<uint8_t>> pages_;
};

}  // namespace hornbeam::cuda
