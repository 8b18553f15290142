#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace hornbeam {

// The values of a categorical column, in the order of their codes. Empty when the column is
// numeric or was given as bare codes.
struct Categories {
  std::variant<std::vector<std::string>, std::vector<int64_t>> values;
  // The integer type that the values came in, numbered as in XGBoost's model files: 9 to 16 for
  // int8, uint8, int16, uint16, int32, uint32, int64 and uint64.
  int integer_type = 15;
  // Not saved: the codes were made by sorting the values that the data happens to hold.
  bool is_improvised = false;

  int64_t size() const {
    return std::visit([](const auto& list) { return static_cast<int64_t>(list.size()); }, values);
  }
  bool operator==(const Categories& other) const { return values == other.values; }
};

// What is known about the columns of a table or model. Each list is empty or has one entry per
// column.
struct Schema {
  int32_t columns = 0;
  std::vector<std::string> names;
  std::vector<std::string>
      types;  // XGBoost's: "c" is categorical; "float", "int", "i", "q" are not
  std::vector<Categories> categories;
  // Not saved: a frame's columns that hold no value at all, and so fit a column of either kind.
  std::vector<bool> blank;

  bool is_blank(int32_t column) const { return !blank.empty() && blank[column]; }
  bool is_categorical(int32_t column) const { return !types.empty() && types[column] == "c"; }

  // 0 for a column without a dictionary.
  int64_t dictionary_size(int32_t column) const {
    return categories.empty() ? 0 : categories[column].size();
  }

  // For messages: "column 'age'", or "column 3" when there are no names.
  std::string describe(int32_t column) const {
    return names.empty() ? "column " + std::to_string(column) : "column '" + names[column] + "'";
  }

  bool operator==(const Schema&) const = default;
};

}  // namespace hornbeam
