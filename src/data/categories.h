#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/views.h"
#include "model/schema.h"

namespace hornbeam {

// Codes are held as floats, which count exactly up to here.
constexpr int64_t kMostCategories = int64_t{1} << 24;

// `type` is the integer type that the values came in.
Categories integer_categories(std::vector<int64_t> values, ValueType type);

// The distinct values of all the dictionaries, in ascending order. `column` is for messages.
Categories sorted_categories(std::span<const Categories* const> parts, const std::string& column);

// One dictionary for several parts of a column: their own if they agree, else their sorted union.
// Empty dictionaries have no say.
Categories merge_categories(std::span<const Categories* const> parts, const std::string& column);

bool has_repeated_values(const Categories& categories);

// For each of `given`, its position in the ascending dictionary `sorted`, which holds them all.
std::vector<int32_t> codes_in_sorted(const Categories& sorted, const Categories& given);

}  // namespace hornbeam
