#include "data/schema_merger.h"

#include <algorithm>

#include "base/error.h"
#include "data/categories.h"
#include "model/known_schema.h"

namespace hornbeam {
namespace {

Schema without_dictionaries(const Schema& schema) {
  return {schema.columns, schema.names, schema.types, {}, schema.blank};
}

}  // namespace

// Merging only once the values have doubled keeps both time and memory in step with the union.
void SchemaMerger::Dictionaries::add(const Categories& part, const std::string& column) {
  if (!parts.empty() && parts.back() == part) return;
  if (!parts.empty()) later_values += part.size();
  parts.push_back(part);
  if (later_values > parts.front().size()) merge(column);
}

void SchemaMerger::Dictionaries::merge(const std::string& column) {
  if (parts.size() < 2) return;
  std::vector<const Categories*> all(parts.size());
  std::ranges::transform(parts, all.begin(), [](const Categories& part) { return &part; });
  parts.front() = sorted_categories(all, column);
  parts.resize(1);
  later_values = 0;
}

SchemaMerger::SchemaMerger(const Schema& first) : merged_(without_dictionaries(first)) {
  add(first);
}

std::vector<int32_t> SchemaMerger::positions_in(const Schema& part) const {
  return match_schema({merged_.columns, merged_.names}, {part.columns, part.names}).columns;
}

void SchemaMerger::add(const Schema& part) {
  if (merged_.columns != part.columns) {
    throw InputError("one part of the data has ", merged_.columns, " columns and another has ",
                     part.columns);
  }
  const SchemaMatch match = match_schema(merged_, without_dictionaries(part));
  if (part.types.empty()) {
    has_untyped_part_ = true;
    merged_.blank.clear();
    return;
  }
  if (merged_.types.empty()) merged_.types.assign(merged_.columns, "float");
  dictionaries_.resize(merged_.columns);
  for (int32_t column = 0; column < merged_.columns; ++column) {
    const int32_t position = match.position_of(column);
    if (part.is_blank(position)) continue;
    const bool was_blank = merged_.is_blank(column);
    if (was_blank) merged_.blank[column] = false;
    // Whole numbers in one part and fractions in another make a column of fractions.
    if (was_blank || part.types[position] == "float") merged_.types[column] = part.types[position];
    if (const Categories* dictionary = dictionary_of(part, position)) {
      dictionaries_[column].add(*dictionary, merged_.describe(column));
    } else {
      dictionaries_[column].has_plain_numbers = true;
    }
  }
  has_dictionaries_ |= !part.categories.empty();
}

Schema SchemaMerger::finish() && {
  if (has_dictionaries_) merged_.categories.resize(merged_.columns);
  for (int32_t column = 0; column < std::ssize(merged_.categories); ++column) {
    Dictionaries& dictionaries = dictionaries_[column];
    dictionaries.merge(merged_.describe(column));
    if (dictionaries.parts.empty()) continue;
    if (dictionaries.has_plain_numbers || has_untyped_part_) {
      const CategoryIndex index(dictionaries.parts.front());
      if (!merged_.is_categorical(column) || (index.has_numbers() && !index.counts_from_zero())) {
        throw InputError(merged_.describe(column), " has categories in one part of the data, and ",
                         "in another has numbers that may be either values or codes");
      }
    }
    merged_.categories[column] = std::move(dictionaries.parts.front());
  }
  if (std::count(merged_.blank.begin(), merged_.blank.end(), true) == 0) merged_.blank.clear();
  return std::move(merged_);
}

}  // namespace hornbeam
