#include "base/number_text.h"

#include <array>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace hornbeam {
namespace {

template <class Number>
std::optional<Number> parse_whole_text(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  return parse_exactly<Number>(text);
}

template <class Number, class... Format>
std::string print(Number value, Format... format) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value, format...).ptr};
}

}  // namespace

std::optional<float> parse_float(std::string_view text) {
  if (const auto value = parse_whole_text<float>(text); value && std::isfinite(*value))
    return value;
  const auto wide = parse_whole_text<double>(text);
  const bool underflows = wide && std::abs(*wide) < std::numeric_limits<float>::min();
  return underflows ? std::optional(static_cast<float>(*wide)) : std::nullopt;
}

std::optional<int64_t> parse_integer(std::string_view text) {
  if (const auto value = parse_whole_text<int64_t>(text)) return value;
  const auto real = parse_whole_text<double>(text);
  const bool is_exact = real && std::abs(*real) <= 0x1p53 && *real == std::floor(*real);
  return is_exact ? std::optional(static_cast<int64_t>(*real)) : std::nullopt;
}

std::string shortest_text(float value) { return print(value); }

std::string nine_digit_text(float value) { return print(value, std::chars_format::general, 9); }

std::string scientific_text(float value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value < 0 ? "-Infinity" : "Infinity";
  // The exponent comes as "e", a sign and two digits.
  std::string text = print(value, std::chars_format::scientific);
  const size_t exponent = text.size() - 4;
  text[exponent] = 'E';
  if (text[exponent + 2] == '0') text.erase(exponent + 2, 1);
  if (text[exponent + 1] == '+') text.erase(exponent + 1, 1);
  return text;
}

std::string doubles_text(std::span<const double> values) {
  std::string text;
  for (const double value : values) text += (text.empty() ? "" : ",") + print(value);
  return text;
}

std::vector<double> parse_doubles(std::string_view text, std::string_view name) {
  std::vector<double> values;
  while (!text.empty()) {
    const std::string_view item = text.substr(0, text.find(','));
    const std::optional<double> value = parse_whole_text<double>(item);
    if (!value || std::isnan(*value)) throw InputError("'", name, "' must hold numbers");
    values.push_back(*value);
    text.remove_prefix(std::min(item.size() + 1, text.size()));
  }
  return values;
}

std::string scientific_text(std::span<const float> values) {
  std::string text = "[";
  for (const float value : values) {
    if (text.size() > 1) text += ',';
    text += scientific_text(value);
  }
  return text + ']';
}

}  // namespace hornbeam
