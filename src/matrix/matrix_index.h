#pragma once

#include <map>
#include <string>
#include <string_view>

#include "data/stored_page.h"

namespace hornbeam {

// Planes of float32, or for "group" the queries' sizes as int64.
struct StoredField {
  int64_t rows;
  int32_t columns;
  Block block;
};

// All of a saved matrix but its blocks.
struct MatrixIndex {
  Schema schema;
  bool sparse = false;
  std::shared_ptr<const Binning> binning;  // null for raw values
  std::vector<StoredPage> pages;
  std::map<std::string, StoredField> fields;
};

std::string write_index(const MatrixIndex& index);

// Throws an InputError unless the schema and the binning are sound. The blocks are not checked.
MatrixIndex read_index(std::string_view bytes);

}  // namespace hornbeam
