#pragma once

#include "base/portable.h"

namespace hornbeam::cuda {

// A span of an array of row numbers. While it is being filled, it grows away from its anchor.
struct alignas(16) Segment {
  // In place of an array: the numbers 0, 1, 2 and so on.
  static constexpr uint32_t kAllRows = 2;

  uint32_t anchor;
  uint32_t size;
  uint32_t array;
  bool grows_down;

  __device__ uint32_t begin() const { return grows_down ? anchor - size : anchor; }
};

// Row numbers that are listed, upwards or downwards from `first`, or else consecutive.
struct RowList {
  const uint32_t* listed;
  uint32_t first;
  int32_t direction = 1;

  __device__ uint32_t operator[](uint32_t position) const {
    const uint32_t index = first + direction * position;
    return listed == nullptr ? index : __ldcs(listed + index);
  }
};

// Which of a page's rows each node holds. No result depends on their order, but kernels are quicker
// if they roughly ascend from the anchor.
struct NodeRows {
  uint32_t* arrays;
  int64_t array_stride;
  Segment* segments;  // by node

  __device__ uint32_t* array(uint32_t number) const { return arrays + number * array_stride; }

  // Leaves out the `skipped` rows nearest to the anchor.
  __device__ RowList list(const Segment& segment, uint32_t skipped) const {
    const uint32_t* listed = segment.array == Segment::kAllRows ? nullptr : array(segment.array);
    return segment.grows_down ? RowList{listed, segment.anchor - 1 - skipped, -1}
                              : RowList{listed, segment.anchor + skipped};
  }
};

}  // namespace hornbeam::cuda
