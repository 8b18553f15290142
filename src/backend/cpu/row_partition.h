#pragma once

#include <span>
#include <vector>

#include "backend/cpu/machine.h"
#include "compute/tree_builder.h"
#include "data/page.h"

namespace hornbeam::cpu {

struct PlaneSpan {
  int32_t first;
  int32_t end;
};

// Which of a page's rows each node holds. The page is cut into stripes of consecutive rows, each
// partitioned on its own: threads need no common plan, and a stripe's codes stay in the cache.
class RowPartition {
 public:
  // Scratch space for each worker, which the pages of a matrix share.
  using Spare = std::vector<std::vector<uint32_t>>;

  RowPartition(const Machine& machine, const Binning& binning, const Page& page,
               bool copies_columns, Spare& spare);

  int64_t stripes() const { return std::ssize(segments_); }
  int64_t stripe_begin(int64_t stripe) const { return lesser(stripe * stripe_rows_, page_.rows); }

  std::span<const uint32_t> rows(int64_t stripe, int32_t node) const {
    const Segment segment = segments_[stripe][node];
    return {order_.data() + segment.begin, order_.data() + segment.end};
  }

  // Gives node 0 the stripe's rows for which takes_part(row) holds.
  template <class TakesPart>
  void reset(int64_t stripe, TakesPart takes_part) {
    const auto begin = static_cast<uint32_t>(stripe_begin(stripe));
    const auto end = static_cast<uint32_t>(stripe_begin(stripe + 1));
    uint32_t* order = order_.data();
    uint32_t taken = begin;
    uint32_t left_out = end;
    for (uint32_t row = begin; row < end; ++row) {
      const uint32_t part = takes_part(row) ? 1 : 0;
      order[part != 0 ? taken : left_out - 1] = row;
      taken += part;
      left_out -= 1 - part;
    }
    segments_[stripe].assign(1, {begin, taken});
  }

  void divide(const TreeView& tree, const WaveView& wave, int32_t node_count);

  // `margins` start at the page's first row.
  void add_leaf_values(const FinishedTree& finished, PlaneSpan planes, float* margins,
                       int64_t plane_stride);

 private:
  struct Segment {
    uint32_t begin = 0;
    uint32_t end = 0;
  };

  // Calls use(routing), with a function from a row to its side that suits the router's column.
  template <class Use>
  void with_routing(const Router& router, Use use) const;

  void divide_segment(Segment parent, const Router& router, int worker, Segment* children);

  Machine machine_;
  PageView page_;
  int64_t stripe_rows_;
  Buffer<uint32_t> order_;
  std::vector<std::vector<Segment>> segments_;  // by stripe and node
  Spare& spare_;
  Buffer<uint8_t> by_column_;  // see wants_column_copy; may be empty
};

}  // namespace hornbeam::cpu
