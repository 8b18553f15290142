#include "model/category_index.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/number_text.h"

namespace hornbeam {
namespace {

using Texts = std::vector<std::string>;

constexpr int kFloatDigits = std::numeric_limits<float>::digits;
constexpr int kDoubleDigits = std::numeric_limits<double>::digits;

// For text that spells a number: whether it has no zeros to spare, and Python's form of exponent.
// Other spellings, such as "007", "1.10" and "12E3", are as likely to be names.
bool is_plain(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  if (text == "True" || text == "False" || text == "inf") return true;
  if (text.find("e-") != text.npos || text.find("e+") != text.npos) return true;
  if (text.find_first_not_of("0123456789.") != text.npos) return false;
  const size_t point = std::min(text.find('.'), text.size());
  if (point == 0 || (point > 1 && text.front() == '0')) return false;
  return point == text.size() || text.ends_with(".0") || text.back() > '0';
}

bool spells_float(std::string_view text) {
  return text.find_first_of(".en") != text.npos && text != "True" && text != "False" &&
         number_in(text) && is_plain(text);
}

bool holds_booleans(const Texts& texts) {
  return std::ranges::all_of(texts,
                             [](const auto& text) { return text == "True" || text == "False"; });
}

Number rounded(Number value, int digits) {
  if (digits == kFloatDigits) return value.to_float();
  return digits == kDoubleDigits ? value.to_double() : value;
}

}  // namespace

std::optional<Number> number_in(std::string_view text) {
  if (text == "True" || text == "False") return text == "True" ? 1 : 0;
  if (const auto integer = parse_exactly<int64_t>(text)) return *integer;
  if (const auto integer = parse_exactly<uint64_t>(text)) return *integer;
  const auto real = parse_exactly<double>(text);
  return real && !std::isnan(*real) ? std::optional<Number>(*real) : std::nullopt;
}

bool holds_floats(const Categories& categories) {
  const auto* texts = std::get_if<Texts>(&categories.values);
  return texts != nullptr && std::ranges::all_of(*texts, spells_float);
}

Number integer_at(const Categories& categories, int64_t code) {
  constexpr int kUInt64 = 16;
  const int64_t bits = std::get<std::vector<int64_t>>(categories.values)[code];
  return categories.integer_type == kUInt64 ? static_cast<Number>(static_cast<uint64_t>(bits))
                                            : static_cast<Number>(bits);
}

std::string text_at(const Categories& categories, int64_t code) {
  if (const auto* texts = std::get_if<Texts>(&categories.values)) return (*texts)[code];
  return integer_at(categories, code).digits();
}

Categories as_text(const Categories& categories, bool as_floats) {
  if (std::holds_alternative<Texts>(categories.values)) return categories;
  Texts texts(categories.size());
  for (int64_t code = 0; code < categories.size(); ++code) {
    texts[code] = text_at(categories, code) + (as_floats ? ".0" : "");
  }
  return {std::move(texts)};
}

CategoryIndex::CategoryIndex(const Categories& categories) {
  const auto* texts = std::get_if<Texts>(&categories.values);
  const auto size = static_cast<int32_t>(categories.size());
  if (texts != nullptr) texts_.reserve(size);
  for (int32_t code = 0; code < size; ++code) {
    if (texts == nullptr) {
      numbers_.push_back({integer_at(categories, code), code, true});
      continue;
    }
    const std::string& text = (*texts)[code];
    texts_.emplace(text, code);
    if (const auto number = number_in(text)) numbers_.push_back({*number, code, is_plain(text)});
  }
  counts_from_zero_ =
      std::ssize(numbers_) == size &&
      std::ranges::all_of(numbers_, [](const Entry& entry) { return entry.value == entry.code; });
  leaves_codes_free_ = texts != nullptr && !holds_floats(categories) && !holds_booleans(*texts) &&
                       std::ranges::none_of(numbers_, [&](const Entry& entry) {
                         return entry.value >= 0 && entry.value < size;
                       });
  std::ranges::sort(numbers_, {}, &Entry::value);
}

int32_t CategoryIndex::find(std::string_view text) const {
  if (const auto found = texts_.find(text); found != texts_.end()) return found->second;
  const std::optional<Number> number = number_in(text);
  if (!number) return kUnknown;
  if (texts_.empty()) return find({*number});
  return is_plain(text) ? find_among({*number}, true) : kUnknown;
}

int32_t CategoryIndex::find(GivenNumber number) const { return find_among(number, false); }

int32_t CategoryIndex::find_among(GivenNumber number, bool only_plain) const {
  // Among the categories that round to the same as the number, the only one that `fits`.
  const auto only = [&](int digits, const auto& fits) {
    const auto round = [digits](const Entry& entry) { return rounded(entry.value, digits); };
    const Number wanted = rounded(number.value, digits);
    int32_t code = kUnknown;
    for (auto entry = std::ranges::lower_bound(numbers_, wanted, {}, round);
         entry != numbers_.end() && round(*entry) == wanted; ++entry) {
      if ((only_plain && !entry->is_plain) || !fits(entry->value)) continue;
      if (code != kUnknown) return kAmbiguous;
      code = entry->code;
    }
    return code;
  };
  const auto skips_integers = [&](int digits) {
    return digits < 64 && std::isfinite(number.value.to_double()) &&
           number.value.magnitude() >= static_cast<Number>(uint64_t{1} << digits);
  };
  const int32_t code = only(number.digits, [](Number) { return true; });
  if (code != kUnknown) return skips_integers(number.digits) ? kAmbiguous : code;
  if (skips_integers(kFloatDigits - 1)) return kUnknown;
  // One side may have been through float32 before it was widened again.
  const auto is_float = [](Number value) { return rounded(value, kFloatDigits) == value; };
  return only(kFloatDigits,
              [&](Number value) { return is_float(value) || is_float(number.value); });
}

}  // namespace hornbeam
