#pragma once

#include <hornbeam/hornbeam.h>

#include <span>
#include <string>

#include "data/table.h"

// Checks the caller's descriptions of arrays, and makes tables that borrow those arrays.
namespace hornbeam::capi {

// `name` is for messages.
Table dense_table(const hornbeam_array& values, const std::string& name,
                  float missing = missing_value());

Table sparse_table(const int64_t* row_starts, const int32_t* column_numbers,
                   const hornbeam_array& values, int64_t rows, int64_t columns, float missing);

// Null if the column has no list of categories.
std::shared_ptr<const Categories> dictionary_of(const hornbeam_column& column,
                                                const std::string& name);

Table table_of_columns(std::span<const hornbeam_column> columns, float missing);

}  // namespace hornbeam::capi
