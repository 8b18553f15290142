#pragma once

#include <cmath>
#include <span>

#include "backend/cpu/edge_search.h"
#include "backend/cpu/tile_reader.h"
#include "compute/value_sample.h"

namespace hornbeam::cpu {

// Rules out, a tile at a time, the values that cannot be among a column's extras: nearly all.
class ExtraSearch {
 public:
  // Borrows the known values.
  ExtraSearch(const ColumnSampling& sampling, const float* known_values)
      : known_(known_values + sampling.first_known, sampling.known_count) {
    if (sampling.extra == ColumnSampling::Extra::kOutOfSpan) return;
    for (size_t i = 0; i < known_.size(); ++i) {
      const bool counts_on = known_[i] == known_.front() + static_cast<float>(i) &&
                             known_[i] == std::trunc(known_[i]) &&
                             std::abs(known_[i]) < kWholeLimit;
      if (counts_on) continue;
      search_ = EdgeSearch(known_);
      test_ = Test::kListed;
      return;
    }
    test_ = Test::kWholeInSpan;
  }

  // Calls visit(i) for each of the first `count` values that may be an extra.
  template <class Visit>
  void for_each_suspect(Simd simd, const float* values, int count, const Visit& visit) const {
    alignas(64) int32_t codes[EdgeSearch::kTile];
    if (test_ == Test::kListed) search_.find_codes(simd, values, codes);
    with_simd(simd, [&, values, low = known_.front(), high = known_.back()](auto) {
      // Each test compares a value with the nearest that it could be. NaN never differs.
      const auto check = [&](const auto& nearest) {
        const auto differs = [&](int i) { return std::abs(values[i] - nearest(i)) > 0; };
        for_each_tile_row_where(count, differs, visit);
      };
      const auto in_span = [=](int i) { return lesser(greater(low, values[i]), high); };
      if (test_ == Test::kInSpan) {
        check(in_span);
      } else if (test_ == Test::kWholeInSpan) {
        check([=](int i) { return static_cast<float>(static_cast<int32_t>(in_span(i))); });
      } else {
        check([&, known = known_.data()](int i) { return known[greater(codes[i], 1) - 1]; });
      }
    });
  }

 private:
  enum class Test : uint8_t {
    kInSpan,
    kWholeInSpan,  // the known values are consecutive integers
    kListed,
  };

  static constexpr float kWholeLimit = 0x1p23F;

  std::span<const float> known_;
  Test test_ = Test::kInSpan;
  EdgeSearch search_;
};

}  // namespace hornbeam::cpu
