#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "model/exact_number.h"
#include "model/schema.h"

// A dictionary holds integers or text, so fractions and booleans are in it as Python spells them.
// This is what lets a category be found whichever type its value comes in.
namespace hornbeam {

// A number as the data holds it.
struct GivenNumber {
  Number value;
  int digits = 64;  // binary ones, of a floating-point type that may have rounded it
};

// The number or boolean that the whole text spells, if any.
std::optional<Number> number_in(std::string_view text);

// Whether these are the categories of a column of floats: text such as "1.0" and "1.5".
bool holds_floats(const Categories& categories);

// For a dictionary of integers.
Number integer_at(const Categories& categories, int64_t code);

std::string text_at(const Categories& categories, int64_t code);

// The same categories as text, spelt as integers or as floats.
Categories as_text(const Categories& categories, bool as_floats);

// Finds categories by value, in a time that hardly depends on how many there are. Borrows them.
class CategoryIndex {
 public:
  static constexpr int32_t kUnknown = -1;
  static constexpr int32_t kAmbiguous = -2;

  explicit CategoryIndex(const Categories& categories);

  // Both give a code, or one of the above. Text finds other text only if both are the plain
  // spelling of one number: "2" finds "2.0", but not "02".
  int32_t find(std::string_view text) const;
  int32_t find(GivenNumber number) const;

  bool has_numbers() const { return !numbers_.empty(); }

  // Whether each category is the number of its own code.
  bool counts_from_zero() const { return counts_from_zero_; }

  // Whether a number in the range of the codes can only be a code, as it can for the names of
  // towns.
  bool leaves_codes_free() const { return leaves_codes_free_; }

 private:
  struct Entry {
    Number value;
    int32_t code;
    bool is_plain;
  };

  int32_t find_among(GivenNumber number, bool only_plain) const;

  std::unordered_map<std::string_view, int32_t> texts_;
  std::vector<Entry> numbers_;  // ascending
  bool counts_from_zero_ = false;
  bool leaves_codes_free_ = false;
};

}  // namespace hornbeam
