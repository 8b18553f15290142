#pragma once

#include "base/portable.h"
#include "math/elementary.h"

namespace hornbeam {

// A sum of up to 2^35 doubles that does not depend on the order of the additions. Terms are written
// in signed digits of base 2^28, and each place is summed on its own as an integer. Only the four
// highest places in use are kept, which reach at least 84 bits below the largest term.
class ExactSum {
 public:
  HB_PORTABLE void add(double term) { add(&term, 1); }

  // The first loop finds the highest place, so that the second vectorises.
  HB_PORTABLE void add(const double* terms, int32_t count) {
    int64_t largest = largest_;
    for (int32_t index = 0; index < count; ++index) {
      largest = greater(largest, bits_as<int64_t>(terms[index]) & INT64_MAX);
    }
    make_room_for(largest);
    const double per_unit = power_of_two(-exponent_of(top_place()));
    uint64_t sums[kPlaces] = {};
    for (int32_t index = 0; index < count; ++index) {
      double rest = terms[index] * per_unit;
      for (uint64_t& sum : sums) {
        const double rounded = rest + kRounder;
        sum += bits_as<uint64_t>(rounded) - bits_as<uint64_t>(kRounder);
        rest = (rest - (rounded - kRounder)) * (1 << kDigitBits);
      }
    }
    for (int place = 0; place < kPlaces; ++place) sums_[place] += sums[place];
  }

  HB_PORTABLE void add(ExactSum other) {
    make_room_for(other.largest_);
    other.make_room_for(largest_);
    for (int place = 0; place < kPlaces; ++place) sums_[place] += other.sums_[place];
  }

  // Of the terms' magnitudes. NaN if any is NaN; 0 if there are none.
  double largest() const { return bits_as<double>(largest_); }

  // Not finite if a term is not.
  double value() const {
    if (!(largest() < double_infinity())) return largest();
    __int128 whole = 0;
    int place = 0;
    for (; place < kPlaces && (whole < 0 ? -whole : whole) >> 96 == 0; ++place) {
      whole = whole * (1 << kDigitBits) + static_cast<int64_t>(sums_[place]);
    }
    return __builtin_ldexp(static_cast<double>(whole), exponent_of(top_place() - place + 1));
  }

 private:
  static constexpr int kDigitBits = 28;
  static constexpr int kPlaces = 4;
  static constexpr double kRounder = elementary::kRounder<double>;

  HB_PORTABLE static int exponent_of(int place) { return kDigitBits * place - 1008; }

  // The lowest place above which every term's digits are 0: all are below half the next unit.
  HB_PORTABLE int top_place() const { return (static_cast<int>(largest_ >> 52) - 14) / kDigitBits; }

  HB_PORTABLE void make_room_for(int64_t magnitude) {
    if (magnitude <= largest_) return;
    const int before = top_place();
    largest_ = magnitude;
    for (int shifts = lesser(top_place() - before, +kPlaces); shifts > 0; --shifts) {
      for (int place = kPlaces - 1; place > 0; --place) sums_[place] = sums_[place - 1];
      sums_[0] = 0;
    }
  }

  int64_t largest_ = 0;          // as bits, which order as magnitudes do, with NaN above infinity
  uint64_t sums_[kPlaces] = {};  // the highest first; they wrap round, and are read as signed
};

}  // namespace hornbeam
