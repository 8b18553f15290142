#include "model/document.h"

#include <algorithm>

#include "base/error.h"
#include "base/number_text.h"

namespace hornbeam {
namespace {

const Document& member(const Document& parent, std::string_view key) {
  const Document* found = parent.find(key);
  if (found == nullptr) throw InputError("'", key, "' is missing");
  return *found;
}

template <class Value>
const Value& member_as(const Document& parent, std::string_view key, std::string_view kind) {
  const auto* value = std::get_if<Value>(&member(parent, key).value);
  if (value == nullptr) throw InputError("'", key, "' must be ", kind);
  return *value;
}

bool is_empty_list(const Document& document) {
  const auto* list = std::get_if<Document::List>(&document.value);
  return list != nullptr && list->empty();
}

}  // namespace

void Document::Integers::narrow() {
  int64_t largest = 0;
  for (const int64_t value : values) largest = std::max(largest, value < 0 ? ~value : value);
  type = largest <= INT8_MAX ? 'i' : largest <= INT16_MAX ? 'I' : largest <= INT32_MAX ? 'l' : 'L';
}

const Document* Document::find(std::string_view key) const {
  const auto* object = std::get_if<Object>(&value);
  if (object == nullptr) return nullptr;
  const auto found = object->find(key);
  return found == object->end() ? nullptr : &found->second;
}

const Document::Object& Document::members(std::string_view key) const {
  return member_as<Object>(*this, key, "an object");
}

const Document& Document::object(std::string_view key) const {
  members(key);
  return member(*this, key);
}

const Document::List& Document::list(std::string_view key) const {
  return member_as<List>(*this, key, "a list of objects or text");
}

const std::string& Document::text(std::string_view key) const {
  return member_as<std::string>(*this, key, "text");
}

std::vector<std::string> Document::texts(std::string_view key) const {
  std::vector<std::string> texts;
  for (const Document& item : list(key)) {
    const auto* text = std::get_if<std::string>(&item.value);
    if (text == nullptr) throw InputError("'", key, "' must be a list of text");
    texts.push_back(*text);
  }
  return texts;
}

std::span<const int64_t> Document::integers(std::string_view key) const {
  if (is_empty_list(member(*this, key))) return {};
  return member_as<Integers>(*this, key, "a list of integers").values;
}

Document::Floats Document::floats(std::string_view key) const {
  const Document& found = member(*this, key);
  if (is_empty_list(found)) return {};
  if (const auto* whole = std::get_if<Integers>(&found.value)) {
    return {whole->values.begin(), whole->values.end()};
  }
  return member_as<Floats>(*this, key, "a list of numbers");
}

int32_t Document::integer(std::string_view key, int32_t low, int32_t high) const {
  const auto* text = std::get_if<std::string>(&member(*this, key).value);
  const auto number =
      text != nullptr ? parse_integer(*text) : member_as<int64_t>(*this, key, "an integer");
  if (!number) throw InputError("'", key, "' must be an integer");
  if (*number < low || *number > high) {
    throw InputError("'", key, "' must be from ", low, " to ", high, ", not ", *number);
  }
  return static_cast<int32_t>(*number);
}

}  // namespace hornbeam
