#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Numbers to and from text, the same in every locale.
namespace hornbeam {

// Nothing unless std::from_chars takes the whole text.
template <class Number>
std::optional<Number> parse_exactly(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

// Nothing unless the whole text is one finite number.
std::optional<float> parse_float(std::string_view text);

// Also takes whole numbers written like "6.0" or "1e3".
std::optional<int64_t> parse_integer(std::string_view text);

// The fewest digits that read back to the same value: "0.3".
std::string shortest_text(float value);

// As XGBoost prints parameters and dumps: "0.300000012".
std::string nine_digit_text(float value);

// As XGBoost writes JSON, with the fewest digits: "3E-1", "NaN", "-Infinity".
std::string scientific_text(float value);

// Numbers with commas between them, each with the fewest digits that read back to the same double.
std::string doubles_text(std::span<const double> values);

// Reads such a list. Throws an InputError that names it if an item is NaN or no number.
std::vector<double> parse_doubles(std::string_view text, std::string_view name);

// "[3E-1,1E0]".
std::string scientific_text(std::span<const float> values);

}  // namespace hornbeam
