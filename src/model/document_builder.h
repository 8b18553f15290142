#pragma once

#include <exception>
#include <utility>

#include "base/caller.h"
#include "base/error.h"
#include "math/float_bits.h"
#include "model/document.h"

namespace hornbeam {

// Builds a document from a parser's events, which are those of nlohmann's SAX interface.
class DocumentBuilder {
 public:
  DocumentBuilder(size_t input_size, std::span<const float> null_values)
      : input_size_(input_size), values_left_(input_size), null_values_(null_values) {}

  Document take() { return std::move(root_); }

  bool null() {
    return add_float(nulls_seen_ < null_values_.size() ? null_values_[nulls_seen_++]
                                                       : missing_value());
  }
  bool boolean(bool value) { return in_array() ? add_integer(value ? 1 : 0) : add(value); }
  bool number_integer(int64_t value) { return add_integer(value); }
  bool number_unsigned(uint64_t value) {
    return std::in_range<int64_t>(value) ? add_integer(static_cast<int64_t>(value))
                                         : add_float(static_cast<float>(value));
  }
  bool number_float(float value, const std::string&) { return add_float(value); }
  bool string(std::string& text) { return add(std::move(checked(text))); }
  static bool binary(const std::vector<uint8_t>&) { throw InputError("it holds binary data"); }

  bool key(std::string& text) {
    key_ = std::move(checked(text));
    return true;
  }
  bool start_object(size_t) { return open(Document::Object()); }
  bool start_array(size_t) { return open(Document::List()); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  // A whole array of numbers, for each of which the input has at least a byte.
  bool numbers(Document::Integers integers) { return add(std::move(integers)); }
  bool numbers(Document::Floats floats) { return add(std::move(floats)); }

  void defer_item(std::string_view bytes) { next_value() = {.deferred = bytes}; }

  // `position` counts from 1.
  [[noreturn]] void fail_at(size_t position) const {
    if (position > input_size_) throw InputError("it is cut off after ", input_size_, " bytes");
    throw InputError("it is malformed near byte ", position);
  }

  bool parse_error(size_t position, const std::string&, const std::exception&) const {
    fail_at(position);
  }

 private:
  // The UBJSON parser and Document's destructor recurse. Models nest 9 deep.
  static constexpr size_t kDeepestNesting = 32;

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

  Document& next_value() {
    count_value();
    if (open_.empty()) return root_;
    if (!in_array()) return (*open_.back())[key_];
    auto* list = std::get_if<Document::List>(&open_.back()->value);
    if (list == nullptr) throw InputError("it has a list that mixes numbers with other values");
    return list->emplace_back();
  }

  template <class Value>
  bool add(Value value) {
    next_value().value = std::move(value);
    return true;
  }

  template <class Container>
  bool open(Container empty) {
    if (open_.size() == kDeepestNesting) {
      throw InputError("it is nested more than ", kDeepestNesting, " deep");
    }
    Document& opened = next_value();
    opened.value = std::move(empty);
    open_.push_back(&opened);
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
  Document root_;
  std::vector<Document*> open_;
  std::string key_;
};

// No list is deferred if the key is empty.
Document parse_ubjson(std::string_view bytes, std::string_view deferred_key);

}  // namespace hornbeam
