#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "data/table.h"

// Builds a table out of a data frame's columns, each of which may be cut into chunks of its own.
namespace hornbeam {

struct ColumnChunk {
  ColumnView view;
  int64_t rows = 0;
  std::shared_ptr<const Categories> dictionary;  // null unless the values are codes
};

struct Column {
  std::string name;
  std::string type;  // as in Schema
  Memory* memory = &host_memory();
  std::vector<ColumnChunk> chunks;
  // Set for text, whose dictionary has no order of its own.
  bool sorts_categories = false;
  std::vector<std::shared_ptr<const void>> owners;

  std::string describe() const { return "column '" + name + "'"; }
};

// The name that a Schema gives to numbers of this type.
const char* schema_type_of(ValueType type);

// Starts a batch wherever any column starts a chunk, and gives each categorical column one
// dictionary. No values are copied. Throws an InputError if lengths or devices differ.
Table assemble_table(std::span<const Column> columns, int64_t rows, float missing);

}  // namespace hornbeam
