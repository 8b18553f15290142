#include "params/value_text.h"

#include <algorithm>
#include <cmath>
#include <concepts>
#include <utility>

#include "base/number_text.h"
#include "params/settings.h"

namespace hornbeam {
namespace {

using Text = std::string_view;
using ColumnSets = std::vector<std::vector<int32_t>>;

constexpr Text kSpace = " \t\r\n";
constexpr Text kSeparators = ", \t\r\n";

Text trim(Text text, Text characters = kSpace) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

bool is_bracketed(Text text) {
  return (text.starts_with('[') && text.ends_with(']')) ||
         (text.starts_with('(') && text.ends_with(')'));
}

Text inside(Text bracketed) { return bracketed.substr(1, bracketed.size() - 2); }

// Each `read` returns whether the text is an allowed value.

bool read(Text text, const AllowedValues&, bool& value) {
  value = text == "1" || text == "1.0" || text == "true" || text == "True" || text == "TRUE";
  return value || text == "0" || text == "0.0" || text == "false" || text == "False" ||
         text == "FALSE";
}

template <std::signed_integral Integer>
bool read(Text text, const AllowedValues& allowed, Integer& value) {
  const auto parsed = parse_integer(text);
  value = static_cast<Integer>(parsed.value_or(0));
  return parsed && std::in_range<Integer>(*parsed) && allowed.admits(static_cast<double>(value));
}

bool read(Text text, const AllowedValues& allowed, float& value) {
  const auto parsed = parse_float(text);
  value = parsed.value_or(0);
  return parsed && allowed.admits(value);
}

bool read(Text text, const AllowedValues& allowed, std::string& value) {
  value = text;
  return allowed.choices.empty() || std::ranges::count(allowed.choices, text) > 0;
}

bool read(Text text, const AllowedValues&, Device& device) {
  device.cuda_ordinal = text == "cpu" ? -1 : 0;
  if (text == "cpu" || text == "cuda") return true;
  return text.starts_with("cuda:") && read(text.substr(5), {.low = 0}, device.cuda_ordinal);
}

template <class Number>
bool read(Text text, const AllowedValues& allowed, std::optional<Number>& value) {
  value.reset();
  return text.empty() || read(text, allowed, value.emplace());
}

template <class Number>
bool read(Text text, const AllowedValues& allowed, std::vector<Number>& values) {
  values.clear();
  for (const Text item : split_words(is_bracketed(text) ? inside(text) : text, kSeparators)) {
    if (!read(item, allowed, values.emplace_back())) return false;
  }
  return true;
}

// Adds to the list. Metrics' names hold no separators, so a printed Python list reads too.
bool read(Text text, const AllowedValues&, std::vector<std::string>& names) {
  for (const Text name : split_words(text, ", \t\r\n[]()'\"")) {
    if (std::ranges::count(names, name) == 0) names.emplace_back(name);
  }
  return true;
}

bool read(Text text, const AllowedValues& allowed, ColumnSets& sets) {
  sets.clear();
  if (text.empty()) return true;
  if (!is_bracketed(text)) return false;
  for (Text rest = trim(inside(text), kSeparators); !rest.empty();) {
    const Text set = rest.substr(0, rest.find_first_of("])") + 1);
    if (!is_bracketed(set) || !read(set, allowed, sets.emplace_back())) return false;
    rest = trim(rest.substr(set.size()), kSeparators);
  }
  return true;
}

template <class List, class Print>
std::string join(const List& items, Text separator, const Print& print) {
  std::string text;
  for (const auto& item : items) {
    if (&item != &items.front()) text += separator;
    text += print(item);
  }
  return text;
}

std::string print(std::integral auto value) { return std::to_string(value); }
std::string print(float value) { return nine_digit_text(value); }
std::string print(const std::string& value) { return value; }
std::string print(Device device) { return device_text(device); }

template <class Number>
std::string print(const std::optional<Number>& value) {
  return value ? print(*value) : "";
}

std::string print(const std::vector<float>& values) {
  return values.empty() ? "" : scientific_text(values);
}

template <class Item>
std::string print_items(const std::vector<Item>& items) {
  return join(items, ",", [](const Item& item) { return print(item); });
}

std::string print(const std::vector<std::string>& names) { return print_items(names); }

std::string print(const std::vector<int32_t>& values) {
  return "(" + print_items(values) + (values.size() == 1 ? ",)" : ")");
}

std::string print(const ColumnSets& sets) {
  const auto print_set = [](const auto& set) { return "[" + print_items(set) + "]"; };
  return sets.empty() ? "" : "[" + join(sets, ",", print_set) + "]";
}

Text kind(bool) { return "true or false"; }
Text kind(std::signed_integral auto) { return "an integer"; }
Text kind(float) { return "a finite number"; }
Text kind(const std::string&) { return "text"; }
Text kind(Device) { return "cpu, cuda or cuda:<ordinal>"; }
Text kind(const std::vector<std::string>&) { return "names"; }
Text kind(const std::vector<float>&) { return "one or more finite numbers"; }
Text kind(const std::vector<int32_t>&) { return "a list of integers"; }
Text kind(const ColumnSets&) { return "a list of lists of integers"; }

template <class Number>
Text kind(const std::optional<Number>&) {
  return kind(Number{});
}

std::string describe_range(const AllowedValues& allowed) {
  if (std::isinf(allowed.low)) return "";
  const std::string low = print(std::llround(allowed.low));
  if (std::isinf(allowed.high)) return (allowed.includes_low ? ", at least " : " above ") + low;
  return " from " + low + (allowed.includes_high ? " to " : " to below ") +
         print(std::llround(allowed.high));
}

}  // namespace

void read_value(const Declaration& declared, std::string_view text, Params& params) {
  const auto read_field = [&](auto field) {
    return read(trim(text), declared.allowed, params.*field);
  };
  if (!std::visit(read_field, declared.field)) {
    const std::string alias = declared.alias.empty() ? "" : join_text(" (", declared.alias, ")");
    throw InputError("parameter ", declared.name, alias, " must be ", describe_allowed(declared),
                     ", not '", text, "'");
  }
}

std::string value_text(const Declaration& declared, const Params& params) {
  return std::visit([&](auto field) { return print(params.*field); }, declared.field);
}

std::string describe_allowed(const Declaration& declared) {
  if (!declared.allowed.choices.empty()) {
    return "one of " + join(declared.allowed.choices, ", ", [](Text choice) { return choice; });
  }
  const Text noun = std::visit([](auto field) { return kind(Params().*field); }, declared.field);
  return std::string(noun) + describe_range(declared.allowed);
}

}  // namespace hornbeam
