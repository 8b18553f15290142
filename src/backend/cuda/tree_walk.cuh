#pragma once

#include "compute/growth.h"

namespace hornbeam::cuda {

// A node for sending rows down a tree. Lanes soon part ways, so each load costs several cycles, and
// a node is packed for one. Only thresholds on bytes fit; other splits use their Router.
struct alignas(8) Step {
  int32_t left = -1;  // -1 at a leaf
  uint32_t limit : 8 = 0;
  uint32_t byte : 5 = 0;
  uint32_t stride_words : 3 = 0;
  uint32_t shift : 1 = 0;
  uint32_t uses_router : 1 = 0;
  uint32_t offset_words : 14 = 0;

  static constexpr int32_t kWord = 8;  // divides the stride and offset of every column block

  Step() = default;
  __host__ __device__ Step(int32_t left, const Router& router)
      : left(left),
        limit(router.limit),
        byte(router.column.byte),
        stride_words(router.column.stride / kWord),
        shift(router.shift),
        offset_words(router.column.offset / kWord) {
    uses_router = router.column.storage != Storage::kBytes || router.right_codes != nullptr ||
                  limit != router.limit || offset_words * kWord != router.column.offset;
  }
};

template <class RouterOf>
__device__ int32_t leaf_of(const PageView& page, uint32_t row, const Step* steps,
                           RouterOf router_of) {
  const auto* words = reinterpret_cast<const uint64_t*>(page.dense);
  const auto padded_rows = static_cast<uint32_t>(page.padded_rows);
  for (int32_t at = 0;;) {
    const auto step = bits_as<Step>(reinterpret_cast<const uint64_t*>(steps)[at]);
    if (step.left < 0) return at;
    if (step.uses_router) {
      const Router& router = router_of(at);
      at = step.left + router.goes_right(page.code(row, router.column));
    } else {
      const uint64_t* codes =
          words + uint64_t{step.offset_words} * padded_rows + row * step.stride_words;
      at = step.left + Router::is_above(reinterpret_cast<const uint8_t*>(codes)[step.byte],
                                        step.shift, step.limit);
    }
  }
}

}  // namespace hornbeam::cuda
