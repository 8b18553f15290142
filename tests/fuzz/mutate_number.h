#pragma once

#include <array>
#include <random>
#include <string>

namespace hornbeam {

// Replaces one number in a text by a troublesome one, so that the rest still parses.
inline std::string mutate_number(std::string text, unsigned seed) {
  constexpr std::array kNumbers{
      "0",        "1",          "2",           "5",          "10",   "-1",    "-7",    "0.5",
      "16777216", "2147483647", "-2147483648", "4294967295", "1e38", "-1e39", "1e308", "1e-40",
      "inf",      "-inf",       "nan",         "null",       "[]",   ""};
  std::mt19937 random(seed);
  const size_t digit = text.find_first_of("0123456789", random() % (text.size() + 1));
  if (digit == text.npos) return text;
  constexpr const char* kInNumber = "0123456789.-";
  const size_t first = text.find_last_not_of(kInNumber, digit) + 1;
  const size_t length = text.find_first_not_of(kInNumber, digit) - first;
  return text.replace(first, length, kNumbers[random() % kNumbers.size()]);
}

}  // namespace hornbeam
