#include "model/schema.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <unordered_set>

#include "base/error.h"

namespace hornbeam {
namespace {

void fit_columns(Schema& schema, const char* list, int64_t length) {
  if (schema.columns == 0) schema.columns = static_cast<int32_t>(length);
  if (length != 0 && length != schema.columns) {
    throw InputError(list, " has length ", length, ", but there are ", schema.columns, " columns");
  }
}

}  // namespace

Schema with_names(Schema schema, std::vector<std::string> names) {
  fit_columns(schema, "feature_names", std::ssize(names));
  std::unordered_set<std::string_view> seen;
  for (const std::string& name : names) {
    if (!seen.insert(name).second) {
      throw InputError("feature_names must be unique, but '", name, "' is repeated");
    }
  }
  schema.names = std::move(names);
  return schema;
}

Schema with_types(Schema schema, std::vector<std::string> types) {
  constexpr std::array<std::string_view, 5> kTypes{"c", "q", "float", "int", "i"};
  fit_columns(schema, "feature_types", std::ssize(types));
  for (const std::string& type : types) {
    if (std::ranges::find(kTypes, type) == kTypes.end()) {
      throw InputError("feature_types may hold c, q, float, int and i, not '", type, "'");
    }
  }
  schema.types = std::move(types);
  for (int32_t column = 0; column < std::ssize(schema.categories); ++column) {
    if (schema.categories[column].size() > 0 && !schema.is_categorical(column)) {
      throw InputError("feature_types must stay 'c' for ", schema.describe(column),
                       ", which holds categories");
    }
  }
  return schema;
}

}  // namespace hornbeam
