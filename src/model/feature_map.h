#pragma once

#include <filesystem>

#include "model/tree_columns.h"

namespace hornbeam {

// The names and types under which dumps and importances show a model's columns: those of the
// feature map file, whose lines are "index name type", or the schema's own if `path` is empty.
Schema shown_schema(const Schema& schema, const std::filesystem::path& path);

// The column's name, or "f3" when there are no names.
std::string shown_name(const Schema& schema, int32_t column);

// The same for any column that the trees read. A derived one is named like "mean(city, job)".
std::string shown_name(const Schema& schema, const TreeColumns& columns, int32_t column);

}  // namespace hornbeam
