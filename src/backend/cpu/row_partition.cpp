#include "backend/cpu/row_partition.h"

#include <algorithm>

namespace hornbeam::cpu {
namespace {

// Without a copy by column, a stripe has to be shorter for its codes to stay in the cache.
int64_t stripe_rows_for(int64_t rows, int threads, bool has_copy) {
  constexpr int64_t kMostStripes = 1024;  // each costs memory for every node
  const int64_t preferred =
      clamped<int64_t>(rows / (int64_t{4} * threads), 1 << 10, has_copy ? 1 << 16 : 1 << 14);
  const int64_t stripes = clamped<int64_t>(rows / preferred, 1, kMostStripes);
  // A multiple of the thread count shares out evenly.
  const int64_t even = stripes > threads ? ceil_div<int64_t>(stripes, threads) * threads : stripes;
  return ceil_div(rows, even);
}

Buffer<uint8_t> copy_by_column(const Machine& machine, const Binning& binning,
                               const PageView& page) {
  Buffer<uint8_t> copy(host_memory(), binning.byte_group_width() * page.padded_rows,
                       Residence::kLast);
  machine.threads.run_ranges(page.rows, 1024, [&](int64_t begin, int64_t end, int) {
    for (const int32_t index : binning.dense_columns) {
      const BinnedColumn column = binning.columns[index];
      if (column.storage != Storage::kBytes) continue;
      const uint8_t* from = page.address(0, column);
      uint8_t* to = copy.data() + page.column_copy_offset(column);
      for (int64_t row = begin; row < end; ++row) to[row] = from[row * column.stride];
    }
  });
  return copy;
}

// Reads a byte column. Rows that lie far apart are fetched ahead.
template <class Decide, bool kFarApart>
struct ByteRouting {
  const uint8_t* codes;
  size_t step;
  Decide decide;

  bool operator()(uint32_t row) const { return decide(*address(row)); }
  const uint8_t* address(uint32_t row) const { return codes + (kFarApart ? row * step : row); }
  void fetch(uint32_t row) const {
    if (kFarApart) __builtin_prefetch(address(row));
  }
};

struct AnyRouting {
  Router router;
  PageView page;

  bool operator()(uint32_t row) const { return router.goes_right(page.code(row, router.column)); }
  void fetch(uint32_t /*row*/) const {}
};

struct AllLeft {
  bool operator()(uint32_t /*row*/) const { return false; }
  void fetch(uint32_t /*row*/) const {}
};

// Calls use(row, whether it goes right) for each row in turn, which may overwrite the rows so far.
template <class Routing, class Use>
void route(const uint32_t* rows, size_t count, Routing routing, Use use) {
  constexpr size_t kAhead = 32;
  for (size_t i = 0; i < lesser(kAhead, count); ++i) routing.fetch(rows[i]);
  size_t i = 0;
#pragma GCC unroll 4
  for (; i + kAhead < count; ++i) {
    routing.fetch(rows[i + kAhead]);
    use(rows[i], routing(rows[i]));
  }
  for (; i < count; ++i) use(rows[i], routing(rows[i]));
}

// Stable. Returns how many rows went left.
template <class Routing>
uint32_t divide_rows(uint32_t* rows, uint32_t count, uint32_t* spare, Routing routing) {
  size_t left = 0;
  size_t right = 0;
  route(rows, count, routing, [&](uint32_t row, size_t side) {
    rows[left] = row;
    spare[right] = row;
    right += side;
    left += 1 - side;
  });
  std::copy_n(spare, right, rows + left);
  return static_cast<uint32_t>(left);
}

}  // namespace

RowPartition::RowPartition(const Machine& machine, const Binning& binning, const Page& page,
                           bool copies_columns, Spare& spare)
    : machine_(machine),
      page_(page.view()),
      stripe_rows_(stripe_rows_for(page.rows, machine.threads.count(), copies_columns)),
      // Once memory is short, what is left is better spent on arrays that are read at random.
      order_(host_memory(), page.rows, is_paging() ? Residence::kLast : Residence::kPageable),
      segments_(ceil_div(page.rows, stripe_rows_)),
      spare_(spare) {
  if (copies_columns) by_column_ = copy_by_column(machine, binning, page_);
}

template <class Use>
void RowPartition::with_routing(const Router& router, Use use) const {
  const BinnedColumn column = router.column;
  if (column.storage != Storage::kBytes) return use(AnyRouting{router, page_});
  const auto use_with = [&]<class Decide>(Decide decide) {
    if (by_column_.empty()) {
      return use(ByteRouting<Decide, true>{page_.address(0, column), column.stride, decide});
    }
    use(ByteRouting<Decide, false>{by_column_.data() + page_.column_copy_offset(column), 1,
                                   decide});
  };
  if (router.right_codes != nullptr) {
    return use_with([set = router.right_codes](uint32_t code) { return has_bit(set, code); });
  }
  use_with([shift = router.shift, limit = router.limit](uint32_t code) {
    return Router::is_above(code, shift, limit);
  });
}

void RowPartition::divide_segment(Segment parent, const Router& router, int worker,
                                  Segment* children) {
  if (std::ssize(spare_[worker]) < stripe_rows_) spare_[worker].resize(stripe_rows_);
  uint32_t middle = parent.begin;
  with_routing(router, [&](auto routing) {
    middle += divide_rows(order_.data() + parent.begin, parent.end - parent.begin,
                          spare_[worker].data(), routing);
  });
  children[0] = {parent.begin, middle};
  children[1] = {middle, parent.end};
}

void RowPartition::divide(const TreeView& tree, const WaveView& wave, int32_t node_count) {
  std::vector<std::pair<Expansion, Router>> splits;
  for (const Expansion& expansion : std::span(wave.expansions, wave.size)) {
    if (expansion.parent < 0 || !tree.nodes[expansion.left].exists()) continue;
    splits.emplace_back(expansion, Router(tree, expansion.parent));
  }
  if (splits.empty()) return;
  machine_.threads.run(stripes(), [&](int64_t stripe, int worker) {
    std::vector<Segment>& segments = segments_[stripe];
    segments.resize(node_count);
    for (const auto& [expansion, router] : splits) {
      divide_segment(segments[expansion.parent], router, worker, &segments[expansion.left]);
    }
  });
}

void RowPartition::add_leaf_values(const FinishedTree& finished, PlaneSpan planes, float* margins,
                                   int64_t plane_stride) {
  const std::span<const FinishedNode> nodes = finished.nodes;
  const int64_t outputs = std::ssize(finished.leaf_values) / std::ssize(nodes);
  machine_.threads.run(stripes(), [&](int64_t stripe, int worker) {
    // `first_leaf` is the one that rows going left reach.
    const auto add = [&](Segment segment, int64_t first_leaf, auto routing) {
      for (int64_t output = planes.first; output < planes.end; ++output) {
        float* plane = margins + output * plane_stride;
        const float* values = finished.leaf_values.data() + first_leaf * outputs + output;
        route(order_.data() + segment.begin, segment.end - segment.begin, routing,
              [=](uint32_t row, int64_t side) { plane[row] += values[side * outputs]; });
      }
    };
    // The rows that took no part follow the root's, and are divided only now.
    const std::vector<Segment>& grown = segments_[stripe];
    std::vector<Segment> left_out(nodes.size());
    left_out[0] = {grown[0].end, static_cast<uint32_t>(stripe_begin(stripe + 1))};
    for (int64_t number = 0; number < std::ssize(nodes); ++number) {
      const FinishedNode& node = nodes[number];
      if (node.growth < 0) continue;
      if (node.left >= 0 && nodes[node.left].growth >= 0) {
        divide_segment(left_out[number], node.router, worker, &left_out[node.left]);
        continue;
      }
      for (const Segment segment : {grown[node.growth], left_out[number]}) {
        if (node.left < 0) {
          add(segment, number, AllLeft());
        } else {
          with_routing(node.router, [&](auto routing) { add(segment, node.left, routing); });
        }
      }
    }
  });
}

}  // namespace hornbeam::cpu
