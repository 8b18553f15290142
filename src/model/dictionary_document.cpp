#include <algorithm>
#include <numeric>

#include "base/caller.h"
#include "base/error.h"
#include "model/model_document.h"

namespace hornbeam {
namespace {

using Texts = std::vector<std::string>;
using Numbers = std::vector<int64_t>;

// One of the types that Categories::integer_type numbers.
struct IntegerType {
  static constexpr int kFirst = 9;
  static constexpr int kInt64 = 15;
  static constexpr int kLast = 16;
  int number;

  int log_bytes() const { return (number - kFirst) / 2; }
  bool is_signed() const { return (number - kFirst) % 2 == 0; }
  char marker() const { return number == kFirst + 1 ? 'U' : "iIlL"[log_bytes()]; }

  // UBJSON has no unsigned types but the byte, so files hold their bits as signed values.
  int64_t from_bits(int64_t bits) const {
    const int unused = 64 - (8 << log_bytes());
    const uint64_t top = static_cast<uint64_t>(bits) << unused;
    return is_signed() ? static_cast<int64_t>(top) >> unused : static_cast<int64_t>(top >> unused);
  }
  bool holds(int64_t value) const {
    return from_bits(value) == value && (is_signed() || value >= 0);
  }
};

Categories read_numbers(const Document& entry) {
  const IntegerType type{entry.integer("type", IntegerType::kFirst, IntegerType::kLast)};
  Numbers numbers;
  for (const int64_t bits : entry.integers("values")) numbers.push_back(type.from_bits(bits));
  return {std::move(numbers), type.number};
}

const char* bytes_key(bool is_unsigned) { return is_unsigned ? "utf8_bytes" : "values"; }

std::span<const int64_t> bytes_of(const Document& entry) {
  return entry.integers(bytes_key(entry.has(bytes_key(true))));
}

Categories read_texts(const Document& entry) {
  const auto offsets = entry.integers("offsets");
  const auto bytes = bytes_of(entry);
  Texts texts;
  for (size_t i = 1; i < offsets.size(); ++i) {
    if (offsets[i - 1] < 0 || offsets[i] < offsets[i - 1] || offsets[i] > std::ssize(bytes)) {
      throw InputError("the offsets of the categories are out of range");
    }
    texts.emplace_back(bytes.begin() + offsets[i - 1], bytes.begin() + offsets[i]);
  }
  return {std::move(texts)};
}

bool is_ascii(const Document& entry) {
  return std::ranges::all_of(bytes_of(entry),
                             [](int64_t byte) { return byte >= 0 && byte < 0x80; });
}

Document entry_document(const Numbers& numbers, IntegerType type, bool /*is_unsigned*/) {
  if (!std::ranges::all_of(numbers, [&](int64_t value) { return type.holds(value); })) {
    type = {IntegerType::kInt64};
  }
  Document entry;
  entry["type"].value = int64_t{type.number};
  entry["values"].value = Document::Integers{numbers, type.marker()};
  return entry;
}

Document entry_document(const Texts& texts, IntegerType /*type*/, bool is_unsigned) {
  Document::Integers offsets{Numbers(texts.empty() ? 0 : 1), 'l'};
  Document::Integers bytes{.type = is_unsigned ? 'U' : 'i'};
  for (const std::string& text : texts) {
    for (const char byte : text)
      bytes.values.push_back(is_unsigned ? static_cast<uint8_t>(byte) : static_cast<int8_t>(byte));
    offsets.values.push_back(std::ssize(bytes.values));
  }
  Document entry;
  entry["offsets"].value = std::move(offsets);
  entry[bytes_key(is_unsigned)].value = std::move(bytes);
  return entry;
}

bool sorts_before(int64_t first, int64_t second) { return first < second; }

// XGBoost looks categories up in their order, in which 3.4 takes bytes as signed.
bool sorts_before(const std::string& first, const std::string& second) {
  return std::ranges::lexicographical_compare(first, second,
                                              [](int8_t a, int8_t b) { return a < b; });
}

template <class List>
void append_sort_order(const List& list, bool is_unsigned, Numbers& order) {
  const auto first = order.insert(order.end(), list.size(), 0);
  std::iota(first, order.end(), 0);
  std::stable_sort(first, order.end(), [&](int64_t a, int64_t b) {
    return is_unsigned ? list[a] < list[b] : sorts_before(list[a], list[b]);
  });
}

bool has_any_dictionary(const Schema& schema) {
  return std::ranges::any_of(schema.categories,
                             [](const Categories& column) { return column.size() > 0; });
}

}  // namespace

void read_dictionaries(const Document& cats, bool stores_unicode, Schema& schema) {
  const Document::List& entries = cats.list("enc");
  if (entries.empty()) return;
  if (std::ssize(entries) != schema.columns) {
    throw InputError("'enc' has ", entries.size(), " entries for ", schema.columns, " columns");
  }
  schema.categories.resize(schema.columns);
  for (int32_t column = 0; column < schema.columns; ++column) {
    const Document& entry = entries[column];
    Categories& categories = schema.categories[column];
    if (entry.has("type")) {
      categories = read_numbers(entry);
    } else if (stores_unicode || is_ascii(entry)) {
      categories = read_texts(entry);
      if (!std::ranges::all_of(std::get<Texts>(categories.values), is_utf8)) {
        throw InputError("a category of ", schema.describe(column), " is not UTF-8");
      }
    } else {
      warn("XGBoost before 3.4 did not store the non-ASCII categories of " +
           schema.describe(column) +
           " intact, so they are matched by code: give the same categories, in the same order, as "
           "in training");
    }
  }
  if (!has_any_dictionary(schema)) schema.categories.clear();
}

Document dictionaries_document(const Schema& schema, CategoryEncoding encoding) {
  const bool is_unsigned = encoding == CategoryEncoding::kUtf8Bytes;
  Document::List entries;
  Document::Integers segments{.type = 'l'};
  Document::Integers order{.type = 'l'};
  if (has_any_dictionary(schema)) {
    segments.values.push_back(0);
    for (const Categories& column : schema.categories) {
      std::visit(
          [&](const auto& list) {
            entries.push_back(list.empty()
                                  ? entry_document(Texts(), {}, is_unsigned)
                                  : entry_document(list, {column.integer_type}, is_unsigned));
            append_sort_order(list, is_unsigned, order.values);
          },
          column.values);
      segments.values.push_back(std::ssize(order.values));
    }
  }
  Document cats;
  cats["enc"].value = std::move(entries);
  cats["feature_segments"].value = std::move(segments);
  cats["sorted_idx"].value = std::move(order);
  return cats;
}

}  // namespace hornbeam
