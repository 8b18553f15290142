#include "backend/cpu/growing/byte_histogram.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace hornbeam::cpu {
namespace {

constexpr size_t kPassLanes = ByteHistogram::kPassLanes;
constexpr size_t kTableStride = ByteHistogram::kTableStride;

struct Pass {
  const uint64_t* codes;
  const uint64_t* pairs;
  size_t count;
  const LaneSums* lanes;
  PackedPair* table;
};

// A pass's share of copying the next tile's rows from the page.
struct Gathering {
  const uint32_t* rows;
  const uint8_t* block;
  const GradientPair* gradients;
  ByteHistogram::Gathered* into;
  size_t next;
  size_t end;

  template <size_t kWords>
  void take_one() {
    constexpr size_t kStride = kWords * kPassLanes;
    const size_t ahead = rows[next + RowTile::kLookAhead];
    __builtin_prefetch(block + ahead * kStride);
    __builtin_prefetch(gradients + ahead);
    const size_t row = rows[next];
    std::memcpy(&into->pairs[next], gradients + row, sizeof(GradientPair));
    for (size_t word = 0; word < kWords; ++word) {
      std::memcpy(&into->codes[word][next], block + row * kStride + word * kPassLanes, kPassLanes);
    }
    ++next;
  }
};

template <size_t kLanes>
__attribute__((always_inline)) inline void add_to_leading_lanes(const uint8_t* codes, uint64_t term,
                                                                PackedPair* table) {
  static_assert(std::endian::native == std::endian::little);
  uint32_t word = 0;  // loads are scarcer than shifts
#pragma GCC unroll 16
  for (size_t lane = 0; lane < kLanes; ++lane) {
    if (lane % 4 == 0) std::memcpy(&word, codes + lane, sizeof word);
    const size_t code = (word >> (lane % 4 * 8)) & 0xff;
    (table + lane * kTableStride)[code].bits += static_cast<int64_t>(term);
  }
}

// A block of more words has more passes to share the gathering, so each spreads it more thinly.
template <size_t kLanes, bool kLeading, size_t kWords>
void sum_pass(Pass pass, Gathering gathering) {
  std::array<size_t, kLanes> bytes{};
  for (size_t lane = 0; lane < kLanes; ++lane) bytes[lane] = pass.lanes[lane].byte % kPassLanes;
  const auto add = [&](size_t i) {
    const auto* codes = reinterpret_cast<const uint8_t*>(pass.codes + i);
    if (kLeading) return add_to_leading_lanes<kLanes>(codes, pass.pairs[i], pass.table);
    const auto term = static_cast<int64_t>(pass.pairs[i]);
#pragma GCC unroll 8
    for (size_t lane = 0; lane < kLanes; ++lane) {
      (pass.table + lane * kTableStride)[codes[bytes[lane]]].bits += term;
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

template <size_t kWords, size_t... kIndex>
auto pass_of_width(std::span<const LaneSums> lanes, std::index_sequence<kIndex...> /*widths*/) {
  constexpr std::array kLeading{sum_pass<kIndex + 1, true, kWords>...};
  constexpr std::array kScattered{sum_pass<kIndex + 1, false, kWords>...};
  const size_t last = lanes.size() - 1;
  return (lanes[last].byte % kPassLanes == last ? kLeading : kScattered)[last];
}

auto pass_for(std::span<const LaneSums> lanes, size_t stride) {
  constexpr auto kWidths = std::make_index_sequence<kPassLanes>();
  if (stride == 4 * kPassLanes) return pass_of_width<4>(lanes, kWidths);
  return stride == kPassLanes ? pass_of_width<1>(lanes, kWidths) : pass_of_width<2>(lanes, kWidths);
}

// Rows this short need only one pass, which reads them where they lie.
template <size_t kLanes>
void sum_in_place(const ByteHistogram::Job& job, RowTile tile, PackedPair* table) {
  using Packer = PairPacker<Simd::kBaseline>;
  constexpr size_t kStride = block_stride(kLanes);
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

constexpr auto kSumsInPlace = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
  return std::array{sum_in_place<kIndex + 1>...};
}(std::make_index_sequence<2 * kPassLanes>());

bool fills_short_rows(const ByteHistogram::Job& job) {
  const size_t lanes = job.lanes.size();
  return lanes <= kSumsInPlace.size() && job.lanes.back().byte == lanes - 1 &&
         std::cmp_equal(job.block.step, block_stride(static_cast<int32_t>(lanes)));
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
size_t ByteHistogram::keep_present_rows(const Gathered& tile, size_t word, uint64_t mask) {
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

void ByteHistogram::start(const Job& job) {
  job_ = job;
  in_place_ = fills_short_rows(job);
}

void ByteHistogram::make_room(size_t rows) {
  if (rows_in_table_ + static_cast<int64_t>(rows) > PackedPair::kMostTerms) empty_table();
  rows_in_table_ += static_cast<int64_t>(rows);
}

void ByteHistogram::add(RowTile tile) {
  if (in_place_) {
    make_room(tile.count);
    return kSumsInPlace[job_.lanes.size() - 1](job_, tile, table_.data());
  }
  const Gathered& summed = tiles_[waiting_];
  waiting_ = 1 - waiting_;
  Gathered& next = tiles_[waiting_];
  make_room(summed.count);

  const size_t lanes = job_.lanes.size();
  for (size_t first = 0, end = 0; first < lanes; first = end) {
    const size_t word = job_.lanes[first].byte / kPassLanes;
    uint64_t mask = 0;
    for (; end < lanes && job_.lanes[end].byte / kPassLanes == word; ++end) {
      mask |= uint64_t{0xff} << (job_.lanes[end].byte % kPassLanes * 8);
    }
    Pass pass{summed.codes[word].data(), summed.pairs.data(), summed.count, &job_.lanes[first],
              &table_[first * kTableStride]};
    if (is_often_missing(pass.codes, pass.count, mask)) {
      pass.count = keep_present_rows(summed, word, mask);
      pass.codes = present_codes_.data();
      pass.pairs = present_pairs_.data();
    }
    pass_for(job_.lanes.subspan(first, end - first), job_.block.step)(
        pass, {tile.rows, job_.block.first, job_.gradients.pairs, &next, tile.count * first / lanes,
               tile.count * end / lanes});
  }

  next.count = tile.count;
  pack_pairs(job_.simd, job_.gradients.scale, next.pairs.data(), tile.count, next.pairs.data());
}

void ByteHistogram::finish() {
  add({nullptr, 0});
  empty_table();
}

void ByteHistogram::empty_table() {
  rows_in_table_ = 0;
  PackedPair* packed = table_.data();
  for (LaneSums& lane : job_.lanes) {
    move_packed_sums(job_.simd, {packed, packed + lane.codes}, lane.cells,
                     std::exchange(lane.replace, false));
    packed += kTableStride;
  }
}

}  // namespace hornbeam::cpu
