#pragma once

#include <span>
#include <vector>

#include "backend/cpu/growing/page_lanes.h"
#include "backend/cpu/growing/sparse_index.h"
#include "compute/tree_builder.h"

namespace hornbeam::cpu {

struct PlaneSpan {
  int32_t first;
  int32_t end;
};

// Which of a page's rows each node holds. The page is cut into stripes of consecutive rows, each
// partitioned on its own: threads need no common plan, and a stripe's codes stay in the cache.
class RowPartition {
 public:
  // One worker's scratch space, which the pages of a matrix share.
  struct alignas(64) Scratch {
    std::vector<StripeRow> rows;
    std::vector<uint8_t> marks;  // all zero between uses
  };

  // `order` has room for the page's rows.
  RowPartition(const Machine& machine, const Binning& binning, const Page& page, PageLanes lanes,
               StripeRow* order, std::span<Scratch> scratch);

  PageView view() const { return page_.view(); }
  bool is_backed() const { return page_.backing != nullptr; }
  const PageLanes& lanes() const { return lanes_; }
  PageLanes& lanes() { return lanes_; }

  int64_t stripes() const { return ceil_div(page_.rows, stripe_rows_); }
  int64_t stripe_begin(int64_t stripe) const { return lesser(stripe * stripe_rows_, page_.rows); }

  std::span<const StripeRow> rows(int64_t stripe, int32_t node) const {
    const Segment segment = segments_of(stripe)[node];
    return {order_ + segment.begin, order_ + segment.end};
  }

  int64_t count_rows(int32_t node, int64_t first_stripe, int64_t end_stripe) const;

  // Gives node 0 the stripe's rows for which takes_part(row of the page) holds.
  template <class TakesPart>
  void reset(int64_t stripe, TakesPart takes_part) {
    const auto begin = static_cast<uint32_t>(stripe_begin(stripe));
    const auto end = static_cast<uint32_t>(stripe_begin(stripe + 1));
    StripeRow* order = order_;
    uint32_t taken = begin;
    uint32_t left_out = end;
    for (uint32_t row = begin; row < end; ++row) {
      const uint32_t part = takes_part(row) ? 1 : 0;
      order[taken] = order[left_out - 1] = static_cast<StripeRow>(row - begin);
      taken += part;
      left_out -= 1 - part;
    }
    segments_of(stripe)[0] = {begin, taken};
  }

  // Gives node 0 all the stripe's rows.
  void reset(int64_t stripe);

  // `row_nodes` is as in TreeStart.
  void divide(const TreeView& tree, const WaveView& wave, int32_t node_count,
              const int32_t* row_nodes);

  // `margins` start at the page's first row.
  void add_leaf_values(const FinishedTree& finished, PlaneSpan planes, float* margins,
                       int64_t plane_stride);

 private:
  struct Segment {
    uint32_t begin = 0;
    uint32_t end = 0;
  };

  // A split, made ready for this page's lanes.
  struct Route;

  Segment* segments_of(int64_t stripe) const { return segments_.data() + stripe * most_nodes_; }
  void reserve_nodes(int64_t count);

  // Calls use(routing), with a routing that suits the column and the number of rows.
  template <class Use>
  void with_routing(const Route& route, int64_t stripe, size_t rows, int worker, Use use);

  void divide_segment(Segment parent, const Route& route, int64_t stripe, int worker,
                      Segment* children);

  Machine machine_;
  const Page& page_;
  PageLanes lanes_;
  int64_t stripe_rows_;
  StripeRow* order_;
  int64_t most_nodes_ = 0;
  Buffer<Segment> segments_;         // by stripe and node
  std::vector<SparseIndex> sparse_;  // by stripe; may be empty
  std::span<Scratch> scratch_;
};

}  // namespace hornbeam::cpu
