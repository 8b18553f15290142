#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/caller.h"
#include "base/error.h"
#include "model/document.h"

namespace hornbeam {
namespace {

// Decimal numbers are rounded once, straight to float32.
using Json =
    nlohmann::basic_json<std::map, std::vector, std::string, bool, int64_t, uint64_t, float>;

// nlohmann's UBJSON reader and Document's destructor recurse. Models nest 9 deep.
constexpr size_t kDeepestNesting = 32;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// XGBoost's JSON is not quite JSON. It has tokens for numbers that are not finite, which become
// nulls here, and it leaves a backslash unescaped when a `u` follows.
class StandardJson {
 public:
  explicit StandardJson(std::string_view original) : original_(original) {
    size_t at = 0;
    while (at < original_.size()) {
      const char letter = original_[at];
      if (letter == '"') {
        at = pass_string(at + 1);
      } else {
        at += letter == 'N' || letter == 'I' || letter == 'n' ? pass_token(at) : 1;
      }
    }
    if (copied_ > 0) changed_.append(original_.substr(copied_));
  }

  std::string_view text() const { return copied_ > 0 ? changed_ : original_; }
  const std::vector<float>& null_values() const { return null_values_; }

 private:
  void replace(size_t at, size_t length, std::string_view replacement) {
    changed_.append(original_.substr(copied_, at - copied_)).append(replacement);
    copied_ = at + length;
  }

  size_t pass_string(size_t at) {
    for (; at < original_.size() && original_[at] != '"'; ++at) {
      if (original_[at] != '\\') continue;
      const std::string_view escape = original_.substr(at + 1, 5);
      if (escape.starts_with('u') &&
          escape.find_first_not_of("0123456789abcdefABCDEF", 1) != std::string_view::npos) {
        replace(at, 1, "\\\\");
      }
      ++at;
    }
    return at + 1;
  }

  size_t pass_token(size_t at) {
    for (const std::string_view token : {"null", "NaN", "Infinity"}) {
      if (!original_.substr(at).starts_with(token)) continue;
      const size_t sign = at > 0 && original_[at - 1] == '-' ? 1 : 0;
      null_values_.push_back(token != "Infinity" ? kNan : sign == 1 ? -kInfinity : kInfinity);
      replace(at - sign, token.size() + sign, "null");
      return token.size();
    }
    return 1;
  }

  std::string_view original_;
  std::string changed_;
  size_t copied_ = 0;
  std::vector<float> null_values_;
};

// Receives nlohmann's SAX events.
class DocumentBuilder {
 public:
  DocumentBuilder(size_t input_size, std::span<const float> null_values)
      : input_size_(input_size), values_left_(input_size), null_values_(null_values) {}

  Document take() { return std::move(root_); }

  bool null() {
    return add_float(nulls_seen_ < null_values_.size() ? null_values_[nulls_seen_++] : kNan);
  }
  bool boolean(bool value) { return in_array() ? add_integer(value ? 1 : 0) : add(value); }
  bool number_integer(int64_t value) { return add_integer(value); }
  bool number_unsigned(uint64_t value) {
    return std::in_range<int64_t>(value) ? add_integer(static_cast<int64_t>(value))
                                         : add_float(static_cast<float>(value));
  }
  bool number_float(float value, const std::string&) { return add_float(value); }
  bool string(std::string& text) { return add(std::move(checked(text))); }
  static bool binary(Json::binary_t&) { throw InputError("it holds binary data"); }

  bool key(std::string& text) {
    key_ = std::move(checked(text));
    return true;
  }
  bool start_object(size_t) { return open(Document::Object()); }
  bool start_array(size_t count) {
    expected_count_ = count <= values_left_ ? count : 0;
    return open(Document::List());
  }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool parse_error(size_t position, const std::string&, const Json::exception&) const {
    if (position > input_size_) throw InputError("it is cut off after ", input_size_, " bytes");
    throw InputError("it is malformed near byte ", position);
  }

 private:
  static std::string& checked(std::string& text) {
    if (!is_utf8(text)) throw InputError("it holds text that is not UTF-8");
    return text;
  }

  // UBJSON can declare any number of nulls or booleans in a few bytes.
  void count_value() {
    if (values_left_ == 0) throw InputError("it declares more values than it has bytes");
    if (--values_left_ % (1 << 16) == 0) poll_interrupt();
  }

  bool in_array() const {
    return !open_.empty() && !std::holds_alternative<Document::Object>(open_.back()->value);
  }

  // The open array as a packed vector of this type, or null if it holds something else.
  template <class Packed>
  Packed* packed() {
    if (open_.empty()) return nullptr;
    auto& array = open_.back()->value;
    if (auto* numbers = std::get_if<Packed>(&array)) return numbers;
    const auto* list = std::get_if<Document::List>(&array);
    return list != nullptr && list->empty() ? &array.emplace<Packed>() : nullptr;
  }

  template <class Number>
  bool append(std::vector<Number>& numbers, Number value) {
    count_value();
    if (numbers.empty()) numbers.reserve(expected_count_);
    numbers.push_back(value);
    return true;
  }

  bool add_integer(int64_t value) {
    if (auto* integers = packed<Document::Integers>()) return append(integers->values, value);
    if (auto* floats = packed<Document::Floats>())
      return append(*floats, static_cast<float>(value));
    return add(value);
  }

  bool add_float(float value) {
    if (auto* floats = packed<Document::Floats>()) return append(*floats, value);
    const auto* integers = packed<Document::Integers>();
    if (integers == nullptr) return add(value);
    Document::Floats floats(integers->values.begin(), integers->values.end());
    return append(open_.back()->value.emplace<Document::Floats>(std::move(floats)), value);
  }

  Document& next_slot() {
    count_value();
    if (open_.empty()) return root_;
    if (!in_array()) return (*open_.back())[key_];
    auto* list = std::get_if<Document::List>(&open_.back()->value);
    if (list == nullptr) throw InputError("it has a list that mixes numbers with other values");
    return list->emplace_back();
  }

  template <class Value>
  bool add(Value value) {
    next_slot().value = std::move(value);
    return true;
  }

  template <class Container>
  bool open(Container empty) {
    if (open_.size() == kDeepestNesting) {
      throw InputError("it is nested more than ", kDeepestNesting, " deep");
    }
    Document& slot = next_slot();
    slot.value = std::move(empty);
    open_.push_back(&slot);
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  size_t input_size_;
  size_t values_left_;
  std::span<const float> null_values_;
  size_t nulls_seen_ = 0;
  size_t expected_count_ = 0;
  Document root_;
  std::vector<Document*> open_;
  std::string key_;
};

Document parse(std::string_view bytes, Json::input_format_t format,
               std::span<const float> null_values) {
  DocumentBuilder builder(bytes.size(), null_values);
  Json::sax_parse(bytes.data(), bytes.data() + bytes.size(), &builder, format);
  return builder.take();
}

}  // namespace

Document parse_document(std::string_view bytes, ModelFormat format) {
  if (format == ModelFormat::kUbjson) return parse(bytes, Json::input_format_t::ubjson, {});
  const StandardJson standard(bytes);
  return parse(standard.text(), Json::input_format_t::json, standard.null_values());
}

bool is_utf8(const std::string& text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return true;
  try {
    return !Json(text).dump().empty();
  } catch (const Json::type_error&) {
    return false;
  }
}

}  // namespace hornbeam
