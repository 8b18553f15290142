#include "backend/cpu/growing/page_lanes.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace hornbeam::cpu {
namespace {

constexpr int64_t kTransposedRows = 512;

std::vector<Lane> plain_lanes(const Binning& binning) {
  std::vector<Lane> lanes;
  for (const int32_t index : binning.dense_columns) {
    if (binning.columns[index].storage == Storage::kBytes) lanes.push_back({index, nullptr});
  }
  return lanes;
}

template <class Code = uint8_t>
void copy_codes(ByteRows from, uint8_t* to, size_t to_step, int64_t begin, int64_t end) {
#pragma GCC unroll 4
  for (int64_t row = begin; row < end; ++row)
    std::memcpy(to + row * to_step, from.first + row * from.step, sizeof(Code));
}

}  // namespace

std::vector<int32_t> Lane::columns() const {
  if (!bundle) return {column};
  std::vector<int32_t> members(bundle->members().size());
  std::ranges::transform(bundle->members(), members.begin(), &Bundle::Member::column);
  return members;
}

LaneLayout::LaneLayout(const Binning& binning) : LaneLayout(binning, plain_lanes(binning)) {}

LaneLayout::LaneLayout(const Binning& binning, std::vector<Lane> all)
    : lanes(std::move(all)), numbers(binning.byte_block_width()) {
  for (int32_t lane = 0; lane < std::ssize(lanes); ++lane) {
    for (const int32_t index : lanes[lane].columns()) {
      numbers[binning.columns[index].offset + binning.columns[index].byte] = lane;
    }
  }
}

PageLanes::PageLanes(const Machine& machine, const Binning& binning, const Page& page,
                     std::shared_ptr<const LaneLayout> plain, bool may_copy, uint8_t* room)
    : page_(page), all_{std::move(plain)}, by_lane_(room) {
  if (binning.column_copy_width() > binning.byte_block_width() && room != nullptr)
    copy_shorts(machine, binning, room);
  if (may_copy && bundle(machine, binning)) {
    std::vector<ByteRows> lanes(all_.layout->lanes.size());
    for (int32_t number = 0; number < std::ssize(lanes); ++number) lanes[number] = lane(number);
    copy_by_row(machine, lanes, all_);
    return;
  }
  own_room_ = {};
  by_lane_ = room;
  if (by_lane_ != nullptr) copy_by_lane(machine);
}

void PageLanes::use_columns(const Machine& machine, const Binning& binning,
                            std::span<const int32_t> tree_columns) {
  sampled_.layout = nullptr;
  const std::vector<Lane>& all = all_.layout->lanes;
  if (page_.backing || all.size() <= kColumnBlockBytes) return;
  const auto in_tree = [&](int32_t index) {
    return std::ranges::binary_search(tree_columns, index);
  };
  sampled_from_.clear();
  std::vector<Lane> lanes;
  std::vector<ByteRows> sources;
  for (int32_t number = 0; number < std::ssize(all); ++number) {
    if (std::ranges::none_of(all[number].columns(), in_tree)) continue;
    sampled_from_.push_back(number);
    lanes.push_back(all[number]);
    sources.push_back(lane(number));
  }
  // The copy costs about as much as the fetching of rows that it saves when half are sampled.
  if (lanes.empty() || 5 * lanes.size() > 2 * all.size()) return;
  sampled_.layout = std::make_shared<LaneLayout>(binning, std::move(lanes));
  copy_by_row(machine, sources, sampled_);
}

ByteRows PageLanes::block_of(const Blocks& blocks, int32_t first_lane) const {
  const uint8_t* rows = blocks.copy.empty() ? page_.dense.data() : blocks.copy.data();
  const auto lanes = static_cast<int32_t>(blocks.layout->lanes.size());
  return {rows + first_lane * page_.padded_rows(),
          static_cast<size_t>(block_stride(lesser(lanes - first_lane, kColumnBlockBytes)))};
}

ByteRows PageLanes::lane_within(const Blocks& blocks, int32_t number) const {
  const ByteRows rows = block_of(blocks, number - number % kColumnBlockBytes);
  return {rows.first + number % kColumnBlockBytes, rows.step};
}

ByteRows PageLanes::lane(int32_t number) const {
  if (by_lane_ == nullptr) return lane_within(in_use(), number);
  return {by_lane_ + (sampled_.layout ? sampled_from_[number] : number) * page_.padded_rows(), 1};
}

ByteRows PageLanes::shorts(const BinnedColumn& column) const {
  if (copied_shorts_ == nullptr) return {page_.view().address(0, column), column.stride};
  return {copied_shorts_ + page_.view().column_copy_offset(column), sizeof(uint16_t)};
}

// Takes the columns from fewest bins to most, and puts each in the latest bundle if it fits.
bool PageLanes::bundle(const Machine& machine, const Binning& binning) {
  // Each tuple costs time at every node, so a page with few rows gets bundles with few tuples.
  const auto most_tuples = static_cast<int32_t>(lesser<int64_t>(kByteCodes, page_.rows / 16));
  const auto bins_of = [&](const Lane& lane) { return binning.columns[lane.column].bins; };
  const auto is_small = [&](const Lane& lane) { return 2 * bins_of(lane) < most_tuples; };
  std::vector<Lane> waiting = all_.layout->lanes;
  std::ranges::stable_sort(waiting, {}, bins_of);
  // Large copies, and those of paged data, must be paid for by a large saving.
  const int64_t columns = std::ssize(waiting);
  const int64_t most_lanes = by_lane_ == nullptr || page_.backing ? columns / 2 : columns * 7 / 8;
  int64_t large = std::ranges::count_if(waiting, std::not_fn(is_small));
  if (large >= most_lanes) return false;

  const int64_t padded_rows = page_.padded_rows();
  if (by_lane_ == nullptr || !page_.backing) {
    own_room_ = {host_memory(), (most_lanes + 1) * padded_rows, Residence::kLast};
    by_lane_ = own_room_.data();
  }
  std::vector<Lane> lanes;
  std::vector<std::shared_ptr<Bundle>> bundles;
  for (const Lane& next : waiting) {
    const BinnedColumn& column = binning.columns[next.column];
    prepare_to_write(by_lane_ + std::ssize(lanes) * padded_rows, padded_rows);
    const ByteRows codes{page_.view().address(0, column), column.stride};
    uint8_t* copy = by_lane_ + std::ssize(lanes) * padded_rows;
    machine.threads.run_ranges(page_.rows, 1 << 14, [&](int64_t begin, int64_t end, int) {
      copy_codes(codes, copy, 1, begin, end);
    });
    if (is_small(next) && !bundles.empty() &&
        bundles.back()->absorb(machine, next.column, column, copy,
                               {copy - padded_rows, static_cast<size_t>(page_.rows)},
                               most_tuples)) {
      lanes.back().bundle = bundles.back();
      continue;
    }
    lanes.push_back(next);
    if (is_small(next)) {
      bundles.push_back(std::make_shared<Bundle>(next.column, column));
    } else {
      --large;
    }
    if (std::ssize(lanes) + large > most_lanes) return false;
  }
  for (const std::shared_ptr<Bundle>& bundle : bundles) bundle->seal();
  // Room that is not written takes no memory, but for the rest of a huge page.
  const int64_t used = std::ssize(lanes) * padded_rows;
  if (!page_.backing && 2 * used <= own_room_.size()) {
    own_room_ = Buffer<uint8_t>::from_host(host_memory(), {by_lane_, static_cast<size_t>(used)});
    by_lane_ = own_room_.data();
  }
  all_.layout = std::make_shared<LaneLayout>(binning, std::move(lanes));
  return true;
}

void PageLanes::copy_by_row(const Machine& machine, std::span<const ByteRows> lanes,
                            Blocks& into) const {
  const auto count = static_cast<int32_t>(lanes.size());
  const int32_t last_block = (count - 1) / kColumnBlockBytes * kColumnBlockBytes;
  into.copy.ensure(host_memory(),
                   (last_block + block_stride(count - last_block)) * page_.padded_rows(),
                   Residence::kLast);
  prepare_to_write(into.copy.data(), into.copy.bytes());
  machine.threads.run_ranges(page_.rows, kTransposedRows, [&](int64_t begin, int64_t end, int) {
    for (int32_t first = 0; first < count; first += kColumnBlockBytes) {
      const size_t stride = block_of(into, first).step;
      uint8_t* rows = into.copy.data() + first * page_.padded_rows();
      std::fill(rows + begin * stride, rows + end * stride, 0);
      for (int32_t number = first; number < lesser(count, first + kColumnBlockBytes); ++number) {
        copy_codes(lanes[number], rows + (number - first), stride, begin, end);
      }
    }
  });
}

void PageLanes::copy_by_lane(const Machine& machine) {
  const auto lanes = static_cast<int32_t>(all_.layout->lanes.size());
  prepare_to_write(by_lane_, lanes * page_.padded_rows());
  machine.threads.run_ranges(page_.rows, kTransposedRows, [&](int64_t begin, int64_t end, int) {
    for (int32_t number = 0; number < lanes; ++number) {
      copy_codes(lane_within(all_, number), by_lane_ + number * page_.padded_rows(), 1, begin, end);
    }
  });
}

void PageLanes::copy_shorts(const Machine& machine, const Binning& binning, uint8_t* room) {
  const int64_t first = binning.byte_block_width() * page_.padded_rows();
  prepare_to_write(room + first, binning.row_bytes * page_.padded_rows() - first);
  machine.threads.run_ranges(page_.rows, kTransposedRows, [&](int64_t begin, int64_t end, int) {
    for (const int32_t index : binning.dense_columns) {
      const BinnedColumn& column = binning.columns[index];
      if (column.storage != Storage::kShorts) continue;
      copy_codes<uint16_t>(shorts(column), room + page_.view().column_copy_offset(column),
                           sizeof(uint16_t), begin, end);
    }
  });
  copied_shorts_ = room;
}

}  // namespace hornbeam::cpu
