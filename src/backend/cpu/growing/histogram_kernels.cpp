#include "backend/cpu/growing/histogram_kernels.h"

#include <algorithm>
#include <utility>

namespace hornbeam::cpu {
namespace {

constexpr size_t kLookAhead = RowTile::kLookAhead;

// Beyond this, a lane's packed sums cost more to check and to unpack than they save.
constexpr int32_t kMostPackedCodes = 1 << 13;

CellVector as_vector(GradientSum sum) { return CellVector{sum.gradient, sum.hessian}; }

// Adds a tile's terms to a few lanes, whose cells the cache can hold. The first pass over a tile
// fetches its rows, and makes the terms.
template <class Code, size_t kLanes, bool kFirst>
void add_unpacked_pass(const LaneSums* lanes, ByteRows block, FixedGradients gradients,
                       RowTile tile, CellVector* terms) {
  std::array<LaneSums, kLanes> own{};
  std::copy_n(lanes, kLanes, own.begin());
  for (size_t i = 0; i < tile.count; ++i) {
    if (kFirst) {
      __builtin_prefetch(block.first + tile.rows[i + kLookAhead] * block.step);
      __builtin_prefetch(gradients.pairs + tile.rows[i + kLookAhead]);
      terms[i] = as_vector(gradients.scale.to_fixed(gradients.pairs[tile.rows[i]]));
    }
    const uint8_t* codes = block.first + tile.rows[i] * block.step;
    const CellVector term = terms[i];
#pragma GCC unroll 4
    for (const LaneSums& lane : own) {
      const Code code = *reinterpret_cast<const Code*>(codes + lane.byte);
      *reinterpret_cast<CellVector*>(lane.cells + code) += term;
    }
  }
}

template <class Code>
void add_unpacked(std::span<const LaneSums> lanes, ByteRows block, FixedGradients gradients,
                  RowTile tile) {
  constexpr size_t kPassLanes = 4;
  constexpr auto kPasses = []<size_t... kLess>(std::index_sequence<kLess...>) {
    return std::array{std::array{add_unpacked_pass<Code, kLess + 1, true>...},
                      std::array{add_unpacked_pass<Code, kLess + 1, false>...}};
  }(std::make_index_sequence<kPassLanes>());
  CellVector terms[RowTile::kRows];
  for (size_t first = 0; first < lanes.size(); first += kPassLanes) {
    const size_t count = lesser(kPassLanes, lanes.size() - first);
    kPasses[first == 0 ? 0 : 1][count - 1](&lanes[first], block, gradients, tile, terms);
  }
}

// `sums` starts at `first_cell`, and term_of(GradientSum) gives what is added to it.
template <class Sum, class TermOf>
void add_entries(PageView page, FixedGradients gradients, RowTile tile, Sum* sums,
                 int64_t first_cell, TermOf term_of) {
  constexpr size_t kNear = 8;
  for (size_t i = 0; i < tile.count; ++i) {
    __builtin_prefetch(page.row_starts + tile.rows[i + kLookAhead]);
    __builtin_prefetch(gradients.pairs + tile.rows[i + kLookAhead]);
    const uint32_t* soon =
        page.cells + page.row_starts[tile.rows[lesser(i + kNear, tile.count - 1)]];
    for (size_t line = 0; line < 4; ++line) __builtin_prefetch(soon + 16 * line);
    const uint32_t row = tile.rows[i];
    const auto term = term_of(gradients.scale.to_fixed(gradients.pairs[row]));
    const uint32_t* cell = page.cells + page.row_starts[row];
    const uint32_t* end = page.cells + page.row_starts[row + 1];
    for (; cell + 4 <= end; cell += 4) {
      for (size_t step = 0; step < 4; ++step) sums[cell[step] - first_cell] += term;
    }
    for (; cell < end; ++cell) sums[*cell - first_cell] += term;
  }
}

}  // namespace

template <class Use>
void HistogramKernels::for_each_tile(const Job& job, Use use) {
  size_t held = 0;
  for (int64_t stripe = job.first_stripe; stripe < job.end_stripe; ++stripe) {
    const auto begin = static_cast<uint32_t>(job.page.stripe_begin(stripe));
    for (std::span<const StripeRow> run = job.page.rows(stripe, job.node); !run.empty();) {
      const size_t taken = lesser(run.size(), RowTile::kRows + kLookAhead - held);
      std::transform(run.begin(), run.begin() + taken, rows_.begin() + held,
                     [begin](StripeRow row) { return begin + row; });
      run = run.subspan(taken);
      held += taken;
      if (held < RowTile::kRows + kLookAhead) continue;
      use(RowTile{rows_.data(), RowTile::kRows});
      std::copy_n(rows_.begin() + RowTile::kRows, kLookAhead, rows_.begin());
      held = kLookAhead;
    }
  }
  if (held > RowTile::kRows) {
    use(RowTile{rows_.data(), RowTile::kRows});
    held -= RowTile::kRows;
    std::copy_n(rows_.begin() + RowTile::kRows, held, rows_.begin());
  }
  use(RowTile{rows_.data(), held});
}

void HistogramKernels::add(const Job& job) {
  if (job.set.storage == Storage::kSparse) return add_sparse(job);
  add_dense(job);
}

void HistogramKernels::add_dense(const Job& job) {
  const ColumnSet& set = job.set;
  std::array<LaneSums, kColumnBlockBytes> all_lanes{};
  const std::span<LaneSums> lanes = std::span(all_lanes).first(set.parts.size());
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    const ColumnSet::Part& part = set.parts[lane];
    if (part.bundle == nullptr) {
      lanes[lane] = {part.byte, part.codes, job.replace,
                     job.sums + (part.first_cell - set.first_cell)};
    } else {
      tuple_sums_.resize(size_t{kColumnBlockBytes} * kByteCodes);
      lanes[lane] = {part.byte, part.codes, true, &tuple_sums_[lane * kByteCodes]};
    }
  }

  const bool has_bytes = set.storage == Storage::kBytes;
  const ByteRows block =
      has_bytes ? job.page.lanes().block(static_cast<int32_t>(set.place))
                : ByteRows{job.page.view().block_at(set.place), static_cast<size_t>(set.stride)};
  const auto add_packed = [&](auto& histogram) {
    histogram.start({simd_, lanes, block, job.gradients});
    for_each_tile(job, [&](RowTile tile) { histogram.add(tile); });
    histogram.finish();
  };
  if (has_bytes && !job.gradients.wide) {
    add_packed(bytes_);
  } else if (!job.gradients.wide &&
             std::ranges::max(lanes, {}, &LaneSums::codes).codes <= kMostPackedCodes) {
    add_packed(shorts_);
  } else {
    for (const LaneSums& lane : lanes) {
      if (lane.replace) std::fill_n(lane.cells, lane.codes, GradientSum{});
    }
    const auto add_tile = has_bytes ? add_unpacked<uint8_t> : add_unpacked<uint16_t>;
    for_each_tile(job, [&](RowTile tile) { add_tile(lanes, block, job.gradients, tile); });
  }

  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    const Bundle* bundle = set.parts[lane].bundle;
    if (bundle != nullptr) bundle->spread(lanes[lane].cells, job.replace, job.sums, set.first_cell);
  }
}

void HistogramKernels::add_sparse(const Job& job) {
  const PageView page = job.page.view();
  const int32_t first_cell = job.set.first_cell;
  // Packed sums take half the cache, but all cells must be checked whenever they might overflow.
  constexpr int32_t kMostPackedCells = 1 << 16;
  const bool fills_cells =
      page.row_starts[page.rows] * PackedPair::kMostTerms >= job.set.cells * page.rows;
  if (job.gradients.wide || job.set.cells > kMostPackedCells || !fills_cells ||
      job.page.is_backed()) {
    if (job.replace) std::fill_n(job.sums, job.set.cells, GradientSum{});
    return for_each_tile(job, [&](RowTile tile) {
      add_entries(page, job.gradients, tile, reinterpret_cast<CellVector*>(job.sums), first_cell,
                  as_vector);
    });
  }
  sparse_table_.resize(job.set.cells);
  bool replace = job.replace;
  PackedRoom room;
  for_each_tile(job, [&](RowTile tile) {
    if (!room.takes(tile.count))
      PackedRoom::make_room(simd_, sparse_table_, job.sums, std::exchange(replace, false));
    add_entries(page, job.gradients, tile, &sparse_table_.data()->bits, first_cell,
                [](GradientSum sum) { return PackedPair::of(sum).bits; });
  });
  move_packed_sums(simd_, sparse_table_, job.sums, replace);
}

}  // namespace hornbeam::cpu
