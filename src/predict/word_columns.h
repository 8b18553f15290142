#pragma once

#include <vector>

#include "model/tree_columns.h"

namespace hornbeam {

// The word features that a model's trees read. Each is a function of the category that the data
// has for a text, so it is read as a source column is, through a table of codes.
class WordColumns {
 public:
  WordColumns(const Model& model, const ColumnsInUse& in_use);

  struct Source {
    int32_t column;
    std::string description;  // for messages
    WordTable table;
    std::vector<int32_t> features;      // among the table's columns
    std::vector<int32_t> tree_columns;  // of the same, as the trees number them
  };
  const std::vector<Source>& sources() const { return sources_; }

 private:
  std::vector<Source> sources_;
};

// For each of `features`, its value for each category. Numbers count as their text.
std::vector<int32_t> word_values(const WordTable& table, std::span<const int32_t> features,
                                 const Categories& texts);

}  // namespace hornbeam
