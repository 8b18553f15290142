#pragma once

#include <cmath>
#include <compare>
#include <concepts>
#include <cstdint>
#include <string>

namespace hornbeam {

// Holds any integer or float of 64 bits exactly, which a long double does not on every system.
class Number {
 public:
  Number() = default;
  Number(double value) : nearest_(value) {}

  template <std::integral Integer>
  Number(Integer value) : nearest_(static_cast<double>(value)) {
    if (std::abs(nearest_) >= 0x1p53) {
      rest_ = static_cast<int32_t>(value - static_cast<__int128>(nearest_));
    }
  }

  // Rounding keeps the order, so the members compare as the numbers do.
  friend auto operator<=>(const Number&, const Number&) = default;

  bool is_whole() const { return nearest_ == std::floor(nearest_); }
  bool is_double() const { return rest_ == 0; }
  Number magnitude() const {
    Number positive = std::abs(nearest_);
    positive.rest_ = nearest_ < 0 ? -rest_ : rest_;
    return positive;
  }

  double to_double() const { return nearest_; }
  float to_float() const {
    return is_double() ? static_cast<float>(nearest_) : static_cast<float>(to_integer());
  }

  // Both are for a whole number whose magnitude is below 2^64.
  __int128 to_integer() const { return static_cast<__int128>(nearest_) + rest_; }
  std::string digits() const {
    return (nearest_ < 0 ? "-" : "") +
           std::to_string(static_cast<uint64_t>(magnitude().to_integer()));
  }

 private:
  double nearest_ = 0;
  int32_t rest_ = 0;  // of an integer that no double equals
};

}  // namespace hornbeam
