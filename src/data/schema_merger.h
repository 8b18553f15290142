#pragma once

#include <vector>

#include "model/schema.h"

namespace hornbeam {

// Finds the schema of the parts of one data set, in the column order of the first. Dictionaries
// that differ give their sorted union, so the result does not depend on where the parts were cut.
// A part costs about as much as its own categories, however many came before.
class SchemaMerger {
 public:
  explicit SchemaMerger(const Schema& first);

  // Throws an InputError if the part has other columns, or columns of other kinds.
  void add(const Schema& part);

  // Where the part has each column. Empty if it has them in order.
  std::vector<int32_t> positions_in(const Schema& part) const;

  Schema finish() &&;

 private:
  // One column's dictionaries.
  struct Dictionaries {
    std::vector<Categories> parts;  // the first is the union of all that were there before
    int64_t later_values = 0;
    bool has_plain_numbers = false;

    void add(const Categories& part, const std::string& column);
    void merge(const std::string& column);
  };

  Schema merged_;  // without the dictionaries
  std::vector<Dictionaries> dictionaries_;
  bool has_dictionaries_ = false;
  bool has_untyped_part_ = false;
};

}  // namespace hornbeam
