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

// Row numbers that are listed, or else consecutive.
struct RowList {
  const uint32_t* listed;
  uint32_t first;

  __device__ uint32_t operator[](uint32_t position) const {
    return listed == nullptr ? first + position : listed[first + position];
  }
};

// Which of a page's rows each node holds, in no particular order.
struct NodeRows {
  uint32_t* arrays;
  int64_t array_stride;
  Segment* segments;  // by node

  __device__ uint32_t* array(uint32_t number) const { return arrays + number * array_stride; }

  // From position `skipped` of the segment on.
  __device__ RowList list(const Segment& segment, uint32_t skipped) const {
    return {segment.array == Segment::kAllRows ? nullptr : array(segment.array),
            segment.begin() + skipped};
  }
};

}  // namespace hornbeam::cuda
