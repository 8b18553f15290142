#pragma once

#include <string>
#include <vector>

#include "model/schema.h"

// Users' changes to the feature names and types of a matrix or model. An empty list removes them.
// A schema with no columns takes its number of columns from the list.
namespace hornbeam {

Schema with_names(Schema schema, std::vector<std::string> names);

// Refuses to make a column numeric if its categories are known by value.
Schema with_types(Schema schema, std::vector<std::string> types);

}  // namespace hornbeam
