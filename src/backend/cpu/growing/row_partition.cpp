#include "backend/cpu/growing/row_partition.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "backend/cpu/growing/row_routing.h"

namespace hornbeam::cpu {
namespace {

constexpr int64_t kLongestStripe = int64_t{1} << 16;

// Without a copy by lane, a stripe has to be shorter for its codes to stay in the cache.
int64_t stripe_rows_for(int64_t rows, int threads, bool has_copy) {
  constexpr int64_t kManyStripes = 1024;  // each costs memory for every node
  const int64_t longest =
      has_copy ? kLongestStripe : clamped<int64_t>(rows / kManyStripes, 1 << 14, kLongestStripe);
  const int64_t stripes =
      ceil_div(rows, clamped<int64_t>(rows / (int64_t{2} * threads), 1 << 10, longest));
  // A multiple of the thread count shares out evenly.
  return ceil_div(rows,
                  stripes > threads ? ceil_div<int64_t>(stripes, threads) * threads : stripes);
}

// Calls use(first, end) for each run of codes that go to the other side than missing values.
template <class Use>
void for_each_run_leaving_missing(const Router& router, Use use) {
  const int32_t end = router.column.bins + 1;
  if (router.right_codes == nullptr) {
    const auto first_right = static_cast<int32_t>(router.limit + router.shift + 1);
    return router.goes_right(0) ? use(1, first_right) : use(first_right, end);
  }
  for (int32_t code = 1; code < end; ++code) {
    if (router.goes_right(code) != router.goes_right(0)) use(code, code + 1);
  }
}

}  // namespace

struct RowPartition::Route {
  Router router{};
  ByteRows codes{};                    // of a dense column
  ByteSides sides{};                   // of a byte column
  const int32_t* row_nodes = nullptr;  // of the page, if they decide in place of the split
  int32_t left = 0;

  Route() = default;
  Route(const int32_t* row_nodes, int32_t left) : row_nodes(row_nodes), left(left) {}
  Route(const Router& split, const PageLanes& lanes) : router(split) {
    if (split.column.storage == Storage::kShorts) codes = lanes.shorts(split.column);
    if (split.column.storage != Storage::kBytes) return;
    const int32_t lane = lanes.layout().lane_of(split.column);
    codes = lanes.lane(lane);
    for (int32_t code = 0; code <= split.column.bins; ++code) {
      sides[code] = split.goes_right(code) ? 1 : 0;
    }
    const Bundle* bundle = lanes.layout().lanes[lane].bundle.get();
    if (bundle == nullptr) return;
    const Bundle::Member& member =
        *std::ranges::find(bundle->members(), split.column.first_cell, &Bundle::Member::first_cell);
    const ByteSides by_code = sides;
    for (int32_t tuple = 0; tuple < bundle->tuples(); ++tuple) {
      sides[tuple] = by_code[member.codes[tuple]];
    }
  }
};

RowPartition::RowPartition(const Machine& machine, const Binning& binning, const Page& page,
                           PageLanes lanes, StripeRow* order, std::span<Scratch> scratch)
    : machine_(machine),
      page_(page),
      lanes_(std::move(lanes)),
      stripe_rows_(stripe_rows_for(page.rows, machine.threads.count(), lanes_.has_copy_by_lane())),
      order_(order),
      scratch_(scratch) {
  reserve_nodes(1);
  if (page.cells.empty() || page.backing) return;
  sparse_.resize(stripes());
  machine.threads.run(stripes(), [&](int64_t stripe, int) {
    sparse_[stripe] = {binning, view(), stripe_begin(stripe), stripe_begin(stripe + 1)};
  });
}

void RowPartition::reserve_nodes(int64_t count) {
  if (count > most_nodes_) {
    constexpr uint64_t kFewestNodes = 64;
    const auto most = static_cast<int64_t>(std::bit_ceil(greater<uint64_t>(count, kFewestNodes)));
    const Buffer<Segment> larger(host_memory(), stripes() * most);
    for (int64_t stripe = 0; stripe < stripes(); ++stripe) {
      std::copy_n(segments_of(stripe), most_nodes_, larger.data() + stripe * most);
    }
    segments_ = larger;
    most_nodes_ = most;
  }
  prepare_to_write(segments_.data(), segments_.bytes());
}

int64_t RowPartition::count_rows(int32_t node, int64_t first_stripe, int64_t end_stripe) const {
  int64_t count = 0;
  for (int64_t stripe = first_stripe; stripe < end_stripe; ++stripe)
    count += std::ssize(rows(stripe, node));
  return count;
}

void RowPartition::reset(int64_t stripe) {
  const auto begin = static_cast<uint32_t>(stripe_begin(stripe));
  const auto end = static_cast<uint32_t>(stripe_begin(stripe + 1));
  std::iota(order_ + begin, order_ + end, StripeRow{0});
  segments_of(stripe)[0] = {begin, end};
}

template <class Use>
void RowPartition::with_routing(const Route& route, int64_t stripe, size_t rows, int worker,
                                Use use) {
  const int64_t begin = stripe_begin(stripe);
  const BinnedColumn& column = route.router.column;
  const auto use_dense = [&]<class Code, class SideOf>(Code, ByteRows codes, SideOf side_of) {
    const uint8_t* first = codes.first + begin * codes.step;
    // The hardware fetches ahead by itself while most cache lines are read.
    if (codes.step == sizeof(Code) && std::cmp_greater(rows * 16, stripe_rows_ * sizeof(Code))) {
      return use(DenseRouting<Code, false, SideOf>{first, codes.step, side_of});
    }
    use(DenseRouting<Code, true, SideOf>{first, codes.step, side_of});
  };
  if (column.storage == Storage::kBytes)
    return use_dense(uint8_t{}, route.codes, SideInTable{route.sides.data()});
  if (column.storage == Storage::kShorts) {
    if (const uint32_t* right_codes = route.router.right_codes) {
      return use_dense(uint16_t{}, route.codes,
                       [right_codes](uint32_t code) { return has_bit(right_codes, code); });
    }
    return use_dense(uint16_t{}, route.codes,
                     [shift = route.router.shift, limit = route.router.limit](uint32_t code) {
                       return Router::is_above(code, shift, limit);
                     });
  }
  // Searching a row costs about as much as marking and clearing this many.
  constexpr size_t kMarksPerSearch = 32;
  const auto is_quicker = [&](const SparseIndex& index) {
    return !index.empty() &&
           index.rows(column, 1, column.bins + 1).size() + column.bins <= kMarksPerSearch * rows;
  };
  if (sparse_.empty() || !is_quicker(sparse_[stripe])) {
    return use(SparseRouting{route.router, view(), begin});
  }
  std::vector<uint8_t>& marks = scratch_[worker].marks;
  marks.resize(kLongestStripe);
  const auto mark = [&](uint8_t value) {
    for_each_run_leaving_missing(route.router, [&, out = marks.data()](int32_t first, int32_t end) {
      for (const StripeRow row : sparse_[stripe].rows(column, first, end)) out[row] = value;
    });
  };
  const uint8_t missing_side = route.router.goes_right(0) ? 1 : 0;
  const std::array<uint8_t, 2> sides{missing_side, static_cast<uint8_t>(1 - missing_side)};
  mark(1);
  use(DenseRouting<uint8_t, false, SideInTable>{marks.data(), 1, {sides.data()}});
  mark(0);
}

void RowPartition::divide_segment(Segment parent, const Route& route, int64_t stripe, int worker,
                                  Segment* children) {
  const size_t count = parent.end - parent.begin;
  std::vector<StripeRow>& spare = scratch_[worker].rows;
  if (spare.size() < count + kRoutingBlock) spare.resize(count + kRoutingBlock);
  uint32_t middle = parent.begin;
  const auto divide_by = [&](auto routing) {
    middle += with_simd(machine_.simd,
                        [=, rows = order_ + parent.begin, spare = spare.data()](auto level) {
                          return divide_rows<decltype(level)::value>(rows, count, spare, routing);
                        });
  };
  if (route.row_nodes != nullptr) {
    const auto side_of = [left = route.left](int32_t node) { return node != left; };
    divide_by(DenseRouting<int32_t, false, decltype(side_of)>{
        reinterpret_cast<const uint8_t*>(route.row_nodes + stripe_begin(stripe)), sizeof(int32_t),
        side_of});
  } else if (count > 0) {
    with_routing(route, stripe, count, worker, divide_by);
  }
  children[0] = {parent.begin, middle};
  children[1] = {middle, parent.end};
}

void RowPartition::divide(const TreeView& tree, const WaveView& wave, int32_t node_count,
                          const int32_t* row_nodes) {
  std::vector<std::pair<Expansion, Route>> splits;
  splits.reserve(wave.size);
  for (const Expansion& expansion : std::span(wave.expansions, wave.size)) {
    if (expansion.parent < 0 || !tree.nodes[expansion.left].exists()) continue;
    splits.emplace_back(expansion, row_nodes != nullptr
                                       ? Route(row_nodes + page_.first_row, expansion.left)
                                       : Route(Router(tree, expansion.parent), lanes_));
  }
  if (splits.empty()) return;
  // Splits on one column follow each other, while a stripe's codes of it are in the cache.
  std::vector<const std::pair<Expansion, Route>*> order;
  order.reserve(splits.size());
  for (const auto& split : splits) order.push_back(&split);
  std::ranges::sort(order, {},
                    [](const auto* split) { return split->second.router.column.first_cell; });
  reserve_nodes(node_count);
  machine_.threads.run(stripes(), [&](int64_t stripe, int worker) {
    Segment* segments = segments_of(stripe);
    for (const auto* split : order) {
      const auto& [expansion, route] = *split;
      divide_segment(segments[expansion.parent], route, stripe, worker, &segments[expansion.left]);
    }
  });
}

void RowPartition::add_leaf_values(const FinishedTree& finished, PlaneSpan planes, float* margins,
                                   int64_t plane_stride) {
  const std::span<const FinishedNode> nodes = finished.nodes;
  const int64_t outputs = finished.outputs();
  std::vector<Route> routes(nodes.size() / 2);  // by pair of children
  for (const FinishedNode& node : nodes) {
    if (node.left >= 0) routes[node.left / 2] = {node.router, lanes_};
  }
  machine_.threads.run(stripes(), [&](int64_t stripe, int worker) {
    // `first_leaf` is the one that rows going left reach.
    const auto add = [&](Segment segment, int64_t first_leaf, auto routing) {
      const StripeRow* rows = order_ + segment.begin;
      for (int64_t output = planes.first; output < planes.end; ++output) {
        const float* leaves = finished.leaf_values.data() + first_leaf * outputs + output;
        const std::array<float, 2> values{
            leaves[0], leaves[std::is_same_v<decltype(routing), AllLeft> ? 0 : outputs]};
        const auto add_one = [&, plane = margins + output * plane_stride + stripe_begin(stripe)](
                                 size_t i) { plane[rows[i]] += values[routing(rows[i])]; };
        const auto add_block = [&](size_t i) {
          for (size_t step = 0; step < kRoutingBlock; ++step) add_one(i + step);
        };
        in_routing_blocks(rows, segment.end - segment.begin, routing, add_block, add_one);
      }
    };
    // The rows that took no part follow the root's, and are divided only now.
    const Segment* grown = segments_of(stripe);
    std::vector<Segment> left_out(nodes.size());
    // After a failed read from the disk, `grown` holds zeros until the step ends and reports it.
    left_out[0] = {greater(grown[0].end, static_cast<uint32_t>(stripe_begin(stripe))),
                   static_cast<uint32_t>(stripe_begin(stripe + 1))};
    for (int64_t number = 0; number < std::ssize(nodes); ++number) {
      const FinishedNode& node = nodes[number];
      if (node.growth < 0) continue;
      if (node.left >= 0 && nodes[node.left].growth >= 0) {
        divide_segment(left_out[number], routes[node.left / 2], stripe, worker,
                       &left_out[node.left]);
        continue;
      }
      for (const Segment segment : {grown[node.growth], left_out[number]}) {
        if (segment.begin == segment.end) continue;
        if (node.left < 0) {
          add(segment, number, AllLeft());
        } else {
          with_routing(routes[node.left / 2], stripe, segment.end - segment.begin, worker,
                       [&](auto routing) { add(segment, node.left, routing); });
        }
      }
    }
  });
}

}  // namespace hornbeam::cpu
