#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "model/model_file.h"

namespace hornbeam {

// A JSON or UBJSON value, in which an array of numbers is one packed vector.
struct Document {
  struct Integers {
    std::vector<int64_t> values;
    char type = 'L';  // UBJSON's marker for the elements: i, U, I, l or L

    // Chooses the narrowest signed type that holds the values.
    void narrow();
  };
  using Floats = std::vector<float>;
  using List = std::vector<Document>;
  using Object = std::map<std::string, Document, std::less<>>;

  std::variant<Object, List, Integers, Floats, std::string, int64_t, float, bool> value;
  // Only within an outline: the UBJSON of an item that is yet to be read.
  std::string_view deferred{};

  // Adds the member to this object if it is absent.
  Document& operator[](const std::string& key) { return std::get<Object>(value)[key]; }

  // Null unless this is an object with that member.
  const Document* find(std::string_view key) const;
  bool has(std::string_view key) const { return find(key) != nullptr; }

  // Members of an object. Each throws an InputError if the member is absent or of another type.
  const Document& object(std::string_view key) const;
  const Object& members(std::string_view key) const;
  const List& list(std::string_view key) const;
  const std::string& text(std::string_view key) const;
  std::vector<std::string> texts(std::string_view key) const;
  std::span<const int64_t> integers(std::string_view key) const;
  Floats floats(std::string_view key) const;
  // An integer, or text that spells one, from `low` to `high`.
  int32_t integer(std::string_view key, int32_t low, int32_t high = INT32_MAX) const;
};

// A list whose items each carry their own type, which XGBoost requires of some arrays.
template <class Item, class Items>
Document::List list_of(const Items& items) {
  Document::List list;
  for (const auto& item : items) list.emplace_back().value.emplace<Item>(item);
  return list;
}

// Time and memory are proportional to the size of the input, whatever it claims to hold. All text
// in the result is valid UTF-8. JSON may have NaN and Infinity tokens, and a null reads as NaN.
Document parse_document(std::string_view bytes, ModelFormat format);

// As parse_document, but the items of lists named `key` may be deferred: they borrow their bytes,
// to be parsed one at a time. A large model then never lies in memory as a document.
Document parse_outline(std::string_view bytes, ModelFormat format, std::string_view key);

std::string print_document(const Document& document, ModelFormat format);

bool is_utf8(const std::string& text);

// The text with JSON's escapes, but no quotes around it.
std::string escaped(std::string_view text);

}  // namespace hornbeam
