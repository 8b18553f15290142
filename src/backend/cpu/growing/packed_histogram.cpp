#include "backend/cpu/growing/packed_histogram.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

namespace hornbeam::cpu {
namespace {

constexpr size_t kWordBytes = sizeof(uint64_t);

template <class Code>
constexpr size_t kPassLanes = kWordBytes / sizeof(Code);

// A cache line more than a lane needs, so that equal codes fall into different cache sets.
constexpr size_t table_stride(size_t codes) { return ceil_div<size_t>(codes, 16) * 16 + 8; }

// The packed sums of consecutive lanes.
template <class Code>
struct Table {
  PackedPair* first;
  size_t stride;

  // A constant stride needs no register for each lane.
  void add(size_t lane, size_t code, uint64_t term) const {
    const size_t step = sizeof(Code) == 1 ? table_stride(kByteCodes) : stride;
    (first + lane * step)[code].bits += static_cast<int64_t>(term);
  }
};

template <class Code>
struct Pass {
  const uint64_t* codes;
  const uint64_t* pairs;
  size_t count;
  const LaneSums* lanes;
  Table<Code> table;
};

// A pass's share of copying the next tile's rows from the page.
struct Gathering {
  const uint32_t* rows;
  const uint8_t* block;
  const GradientPair* gradients;
  GatheredTile* into;
  size_t next;
  size_t end;

  template <size_t kWords>
  void take_one() {
    constexpr size_t kStride = kWords * kWordBytes;
    const size_t ahead = rows[next + RowTile::kLookAhead];
    __builtin_prefetch(block + ahead * kStride);
    __builtin_prefetch(gradients + ahead);
    const size_t row = rows[next];
    std::memcpy(&into->pairs[next], gradients + row, sizeof(GradientPair));
    for (size_t word = 0; word < kWords; ++word) {
      std::memcpy(&into->codes[word][next], block + row * kStride + word * kWordBytes, kWordBytes);
    }
    ++next;
  }
};

template <size_t kLanes, class Code>
__attribute__((always_inline)) inline void add_to_leading_lanes(const uint8_t* codes, uint64_t term,
                                                                Table<Code> table) {
  static_assert(std::endian::native == std::endian::little);
  uint32_t part = 0;  // loads are scarcer than shifts
#pragma GCC unroll 16
  for (size_t lane = 0; lane < kLanes; ++lane) {
    const size_t byte = lane * sizeof(Code);
    if (byte % sizeof part == 0) std::memcpy(&part, codes + byte, sizeof part);
    table.add(lane, static_cast<Code>(part >> (byte % sizeof part * 8)), term);
  }
}

// A block of more words has more passes to share the gathering, so each spreads it more thinly.
template <class Code, size_t kLanes, bool kLeading, size_t kWords>
void sum_pass(Pass<Code> pass, Gathering gathering) {
  std::array<size_t, kLanes> bytes{};
  for (size_t lane = 0; lane < kLanes; ++lane) bytes[lane] = pass.lanes[lane].byte % kWordBytes;
  const auto add = [&](size_t i) {
    const auto* codes = reinterpret_cast<const uint8_t*>(pass.codes + i);
    const uint64_t term = pass.pairs[i];
    if (kLeading) return add_to_leading_lanes<kLanes>(codes, term, pass.table);
#pragma GCC unroll 8
    for (size_t lane = 0; lane < kLanes; ++lane) {
      Code code;
      std::memcpy(&code, codes + bytes[lane], sizeof code);
      pass.table.add(lane, code, term);
    }
  };
  size_t i = 0;
  const size_t overlapped = lesser(gathering.end, gathering.next + pass.count / kWords);
  for (; gathering.next < overlapped; i += kWords) {
    gathering.take_one<kWords>();
#pragma GCC unroll 4
    for (size_t step = 0; step < kWords; ++step) add(i + step);
  }
  while (gathering.next < gathering.end) gathering.take_one<kWords>();
  for (; i < pass.count; ++i) add(i);
}

template <class Code, size_t kWords, size_t... kIndex>
auto pass_of_width(std::span<const LaneSums> lanes, std::index_sequence<kIndex...> /*widths*/) {
  constexpr std::array kLeading{sum_pass<Code, kIndex + 1, true, kWords>...};
  constexpr std::array kScattered{sum_pass<Code, kIndex + 1, false, kWords>...};
  const size_t last = lanes.size() - 1;
  return (lanes[last].byte % kWordBytes == last * sizeof(Code) ? kLeading : kScattered)[last];
}

template <class Code>
auto pass_for(std::span<const LaneSums> lanes, size_t stride) {
  constexpr auto kWidths = std::make_index_sequence<kPassLanes<Code>>();
  if (stride == 4 * kWordBytes) return pass_of_width<Code, 4>(lanes, kWidths);
  return stride == kWordBytes ? pass_of_width<Code, 1>(lanes, kWidths)
                              : pass_of_width<Code, 2>(lanes, kWidths);
}

// Rows this short need only one pass, which reads them where they lie.
template <class Code, size_t kLanes>
void sum_in_place(const BlockJob& job, RowTile tile, Table<Code> table) {
  using Packer = PairPacker<Simd::kBaseline>;
  constexpr size_t kStride = block_stride(kLanes * sizeof(Code));
  const Packer pack{PackingFactors(job.gradients.scale)};
  const uint8_t* block = job.block.first;
  const GradientPair* gradients = job.gradients.pairs;
  const auto pair_at = [=](size_t i) { return bits_as<uint64_t>(gradients[tile.rows[i]]); };
  const auto add = [=](size_t i, uint64_t term) __attribute__((always_inline)) {
    const size_t ahead = tile.rows[i + RowTile::kLookAhead];
    __builtin_prefetch(block + ahead * kStride);
    __builtin_prefetch(gradients + ahead);
    add_to_leading_lanes<kLanes>(block + tile.rows[i] * kStride, term, table);
  };
  size_t i = 0;
  for (; i + 2 <= tile.count; i += 2) {
    const Packer::Words terms = pack(Packer::Words{pair_at(i), pair_at(i + 1)});
    add(i, terms[0]);
    add(i + 1, terms[1]);
  }
  if (i == tile.count) return;
  add_to_leading_lanes<kLanes>(block + tile.rows[i] * kStride,
                               pack(Packer::Words{pair_at(i), 0})[0], table);
}

template <class Code>
constexpr auto kSumsInPlace = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
  return std::array{sum_in_place<Code, kIndex + 1>...};
}(std::make_index_sequence<2 * kPassLanes<Code>>());

template <class Code>
bool fills_short_rows(const BlockJob& job) {
  const size_t bytes = job.lanes.size() * sizeof(Code);
  return bytes <= 2 * kWordBytes && job.lanes.back().byte == bytes - sizeof(Code) &&
         std::cmp_equal(job.block.step, block_stride(static_cast<int32_t>(bytes)));
}

// Judged by a sample, since only the speed depends on it.
bool is_often_missing(const uint64_t* codes, size_t count, uint64_t mask) {
  constexpr size_t kSample = 32;
  if (count < kSample) return false;
  size_t missing = 0;
  for (size_t i = 0; i < kSample; ++i) missing += (codes[i] & mask) == 0 ? 1 : 0;
  return missing >= kSample / 4;
}

}  // namespace

// The cells of code 0 are never read, so rows with no value in a pass's lanes can be left out.
template <class Code>
size_t PackedHistogram<Code>::keep_present_rows(const GatheredTile& tile, size_t word,
                                                uint64_t mask) {
  size_t kept = 0;
  const size_t count = tile.count;
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) {
    const uint64_t codes = tile.codes[word][i];
    present_codes_[kept] = codes;
    present_pairs_[kept] = tile.pairs[i];
    kept += (codes & mask) != 0 ? 1 : 0;
  }
  return kept;
}

template <class Code>
void PackedHistogram<Code>::start(const BlockJob& job) {
  job_ = job;
  in_place_ = fills_short_rows<Code>(job);
  room_ = {};
  table_stride_ = table_stride(
      sizeof(Code) == 1 ? kByteCodes : std::ranges::max(job.lanes, {}, &LaneSums::codes).codes);
  if (const auto size = static_cast<int64_t>(job.lanes.size() * table_stride_);
      table_.size() < size) {
    table_ = uncounted([&] { return Buffer<PackedPair>::zeros(host_memory(), size); });
  }
}

template <class Code>
void PackedHistogram<Code>::make_room(size_t rows) {
  if (!room_.takes(rows)) move_sums(PackedRoom::make_room);
}

template <class Code>
void PackedHistogram<Code>::add(RowTile tile) {
  if (in_place_) {
    make_room(tile.count);
    return kSumsInPlace<Code>[job_.lanes.size() - 1](job_, tile, {table_.data(), table_stride_});
  }
  const GatheredTile& summed = tiles_[waiting_];
  waiting_ = 1 - waiting_;
  GatheredTile& next = tiles_[waiting_];
  make_room(summed.count);

  const size_t lanes = job_.lanes.size();
  for (size_t first = 0, end = 0; first < lanes; first = end) {
    const size_t word = job_.lanes[first].byte / kWordBytes;
    uint64_t mask = 0;
    for (; end < lanes && job_.lanes[end].byte / kWordBytes == word; ++end) {
      mask |= uint64_t{std::numeric_limits<Code>::max()} << (job_.lanes[end].byte % kWordBytes * 8);
    }
    Pass<Code> pass{summed.codes[word].data(),
                    summed.pairs.data(),
                    summed.count,
                    &job_.lanes[first],
                    {table_.data() + first * table_stride_, table_stride_}};
    if (is_often_missing(pass.codes, pass.count, mask)) {
      pass.count = keep_present_rows(summed, word, mask);
      pass.codes = present_codes_.data();
      pass.pairs = present_pairs_.data();
    }
    pass_for<Code>(job_.lanes.subspan(first, end - first), job_.block.step)(
        pass, {tile.rows, job_.block.first, job_.gradients.pairs, &next, tile.count * first / lanes,
               tile.count * end / lanes});
  }

  next.count = tile.count;
  pack_pairs(job_.simd, job_.gradients.scale, next.pairs.data(), tile.count, next.pairs.data());
}

template <class Code>
void PackedHistogram<Code>::finish() {
  add({nullptr, 0});
  move_sums(move_packed_sums);
}

template <class Code>
template <class Move>
void PackedHistogram<Code>::move_sums(Move move) {
  PackedPair* packed = table_.data();
  for (LaneSums& lane : job_.lanes) {
    move(job_.simd, {packed, packed + lane.codes}, lane.cells, std::exchange(lane.replace, false));
    packed += table_stride_;
  }
}

template class PackedHistogram<uint8_t>;
template class PackedHistogram<uint16_t>;

}  // namespace hornbeam::cpu
