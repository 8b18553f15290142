#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/number_text.h"
#include "params/declarations.h"

// The syntax of LightGBM's model file: a header, the trees, the training parameters and the
// categories of a pandas frame. Everything here borrows the file's text.
namespace hornbeam::lightgbm {

// A piece of the file for a message: short, and in ASCII.
std::string excerpt(std::string_view text);

// Lines of the form key=value.
struct Section {
  std::map<std::string_view, std::string_view> fields;

  bool has(std::string_view key) const { return fields.contains(key); }

  // Empty if the key is absent.
  std::string_view find(std::string_view key) const {
    return has(key) ? fields.at(key) : std::string_view();
  }

  // The rest throw an InputError if the key is absent or its value is of another form.
  std::vector<std::string_view> words(std::string_view key, size_t count) const;
  int32_t integer(std::string_view key, int32_t low, int32_t high) const;

  template <class Number>
  std::vector<Number> numbers(std::string_view key, size_t count) const {
    std::vector<Number> values;
    for (const std::string_view word : words(key, count)) {
      const std::optional<Number> value = parse_exactly<Number>(word);
      if (!value) throw InputError("'", key, "' cannot hold '", excerpt(word), "'");
      values.push_back(*value);
    }
    return values;
  }
};

struct TextFile {
  explicit TextFile(std::string_view text);

  Section header;
  std::vector<Section> trees;
  Section parameters;
  std::string_view pandas_categories;  // JSON; empty if the file has none
};

}  // namespace hornbeam::lightgbm
