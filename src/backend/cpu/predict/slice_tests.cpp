#include "backend/cpu/predict/slice_tests.h"

#include <array>
#include <utility>

#include "backend/cpu/predict/slices.h"

namespace hornbeam::cpu::scoring {
namespace {

// A few thresholds are compared with every row. Among many, each row's bit is set only in the slice
// of the highest threshold that it reaches, and each slice is then ORed with those of all higher
// ones.
template <Simd kLevel>
class TestSlicer {
 public:
  TestSlicer(const Stage& stage, const Tile& tile, uint32_t* slices)
      : stage_(stage), tile_(tile), words_(slices), slices_(reinterpret_cast<Words*>(slices)) {}

  void run() const {
    slices_[0] = Words{};
    slice_dense_columns();
    slice_entries();
    slice_categories();
  }

 private:
  using Words = typename Vectors<kLevel>::Words;
  using Floats = typename Vectors<kLevel>::Floats;
  static constexpr int32_t kLanes = lanes_of(kLevel);
  static constexpr int32_t kRows = tile_rows(kLevel);
  static constexpr int32_t kFewThresholds = kLevel == Simd::kBaseline ? 24 : 40;

  void slice_dense_columns() const {
    for (const ThresholdTests& tests : stage_.numeric) {
      if (!tile_.source().is_dense(tests.position)) continue;
      const float* values = tile_.column(tests.position);
      const int32_t first = tests.first_slice;
      if (tests.count <= kFewThresholds) {
        for (int32_t slice = first + 1; slice <= first + tests.count; ++slice) {
          compare(values, stage_.thresholds[slice], slices_[slice]);
        }
      } else {
        clear_marks(tests);
        mark_column(tests, values);
        gather_marks(tests);
      }
      if (!tests.any_missing_right) continue;
      compare(values, -float_infinity(), slices_[first]);
      send_missing_right(tests);
    }
  }

  void slice_entries() const {
    const auto for_each_column = [&](auto use) {
      for (const ThresholdTests& tests : stage_.numeric) {
        if (!tile_.source().is_dense(tests.position)) use(tests);
      }
    };
    for_each_column([&](const ThresholdTests& tests) { clear_marks(tests); });
    for (const Entry& entry : tile_.entries()) {
      const int32_t index = stage_.numeric_by_position[entry.position];
      if (index < 0) continue;
      const ThresholdTests& tests = stage_.numeric[index];
      const uint32_t key = order_key(entry.value);
      std::array<size_t, 1> at{};
      search(tests, &key, at);
      mark(tests, at[0], entry.row);
    }
    for_each_column([&](const ThresholdTests& tests) {
      gather_marks(tests);
      if (tests.any_missing_right) send_missing_right(tests);
    });
  }

  // A row's word holds its answers to 32 tests, so the words of all rows transpose to slices.
  void slice_categories() const {
    alignas(64) std::array<uint32_t, kRows> places{};
    int32_t placed = -1;
    for (const CategoryTests& tests : stage_.categorical) {
      if (std::exchange(placed, tests.position) != tests.position) {
        const float* values = tile_.column(tests.position);
        for (int32_t row = 0; row < kRows; ++row) {
          const float value = values[row];
          const float code = value >= 0 ? lesser(value, 0x1p30F) : 0x1p30F;
          places[row] = is_missing(value) ? 0 : static_cast<int32_t>(code) + 1;
        }
      }
      const uint32_t* words = &stage_.words[tests.first_word];
      uint32_t* answers = words_ + tests.first_slice * kLanes;
      const uint32_t last = tests.last_word;
      for (int32_t row = 0; row < kRows; ++row) answers[row] = lesser(places[row], last);
#pragma GCC unroll 8
      for (int32_t row = 0; row < kRows; ++row) answers[row] = words[answers[row]];
      transpose_bits<kTestsPerWord>(slices_ + tests.first_slice);
    }
  }

  static void compare(const float* column, float threshold, Words& slice) {
    const auto* values = reinterpret_cast<const Floats*>(column);
    Words bytes[4] = {};
#pragma GCC unroll 8
    for (int bit = 7; bit >= 0; --bit) {
      for (int byte = 0; byte < 4; ++byte) shift_in(bytes[byte], values[8 * byte + bit], threshold);
    }
    slice = bytes[0] | bytes[1] << 8 | bytes[2] << 16 | bytes[3] << 24;
  }

  // Takes each key down the heap of thresholds, to a place below it.
  template <size_t kTogether>
  void search(const ThresholdTests& tests, const uint32_t* keys,
              std::array<size_t, kTogether>& at) const {
    const uint32_t* heap = &stage_.keys[tests.first_key];
    at.fill(1);
    for (int32_t step = tests.steps; step > 0; --step) {
#pragma GCC unroll 8
      for (size_t i = 0; i < kTogether; ++i) at[i] = 2 * at[i] + (keys[i] >= heap[at[i]]);
    }
  }

  void mark(const ThresholdTests& tests, size_t place, uint32_t row) const {
    const size_t slice = tests.first_slice + place - (size_t{1} << tests.steps);
    words_[slice * kLanes + row % kLanes] |= 1U << (row / kLanes);
  }

  void mark_column(const ThresholdTests tests, const float* values) const {
    alignas(64) std::array<uint32_t, kRows> keys;  // NOLINT(*-member-init)
    for (int32_t row = 0; row < kRows; ++row) {
      keys[row] = is_missing(values[row]) ? 0 : order_key(values[row]);
    }
#ifdef HB_X86
    if constexpr (kLevel == Simd::kAvx512) {
      if (tests.steps <= 9) return mark_by_permuting(tests, keys.data());
    }
#endif
    constexpr uint32_t kTogether = lesser(kLanes, 8);
    for (uint32_t first = 0; first < static_cast<uint32_t>(tile_.rows()); first += kTogether) {
      std::array<size_t, kTogether> at{};
      search(tests, &keys[first], at);
#pragma GCC unroll 8
      for (uint32_t i = 0; i < kTogether; ++i) mark(tests, at[i], first | i);
    }
  }

#ifdef HB_X86
  void mark_by_permuting(const ThresholdTests tests, const uint32_t* keys) const {
    alignas(64) std::array<uint32_t, kRows> ranks{};
    auto* at = reinterpret_cast<Words*>(ranks.data());
    for (int32_t level = 0; level < tests.steps; ++level) {
      const uint32_t* thresholds = &stage_.keys[tests.first_key + (1 << level)];
      with_table_bits(level, [&](auto bits) {
        for (int32_t vector = 0; vector < kVectorsPerTile; ++vector) {
          Words bounds;
          look_up<bits>(thresholds, at[vector], bounds);
          shift_in(at[vector], reinterpret_cast<const Words*>(keys)[vector], bounds);
        }
      });
    }
    for (uint32_t first = 0; first < kRows; first += kLanes) {
#pragma GCC unroll 16
      for (uint32_t i = 0; i < kLanes; ++i) {
        mark(tests, (size_t{1} << tests.steps) + ranks[first + i], first | i);
      }
    }
  }
#endif

  void clear_marks(const ThresholdTests& tests) const {
    Words* slices = slices_ + tests.first_slice;
    for (int32_t rank = tests.count; rank >= 0; --rank) slices[rank] = Words{};
  }

  void gather_marks(const ThresholdTests& tests) const {
    Words* slices = slices_ + tests.first_slice;
    Words above{};
    for (int32_t rank = tests.count; rank >= 0; --rank) slices[rank] = above |= slices[rank];
  }

  void send_missing_right(const ThresholdTests tests) const {
    const Words missing = ~slices_[tests.first_slice];
    for (int32_t slice = tests.first_slice + 1; slice <= tests.first_slice + tests.count; ++slice) {
      slices_[slice] |= missing & stage_.missing_right[slice];
    }
  }

  const Stage& stage_;
  const Tile& tile_;
  uint32_t* words_;
  Words* slices_;
};

}  // namespace

void slice_tests(Simd simd, const Stage& stage, const Tile& tile, uint32_t* slices) {
  with_simd(simd, [&](auto level) { TestSlicer<level>(stage, tile, slices).run(); });
}

}  // namespace hornbeam::cpu::scoring
