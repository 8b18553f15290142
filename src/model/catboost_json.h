#pragma once

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"

// Checked reading of CatBoost's JSON. A Document would round its numbers to float32 too early. No
// value is ever copied or printed whole, since that recurses as deep as the value is nested.
namespace hornbeam::catboost {

using Json = nlohmann::json;

// JSON's null if `object` is none, or lacks the member.
inline const Json& optional_member(const Json& object, const char* key) {
  static const Json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

// CatBoost writes an empty list as null, or leaves it out.
inline const Json& list_in(const Json& object, const char* key) {
  const Json& list = optional_member(object, key);
  if (!list.is_array() && !list.is_null()) throw InputError("'", key, "' must be a list");
  return list;
}

inline const std::string& text_in(const Json& object, const char* key) {
  const Json& text = optional_member(object, key);
  if (!text.is_string()) throw InputError("'", key, "' must be text");
  return text.get_ref<const std::string&>();
}

inline double as_number(const Json& value, const char* key) {
  if (!value.is_number()) throw InputError("'", key, "' lacks a number");
  return value.get<double>();
}

inline float as_float(const Json& value, const char* key) {
  return static_cast<float>(std::clamp<double>(as_number(value, key), -FLT_MAX, FLT_MAX));
}

inline int64_t integer_in(const Json& object, const char* key, int64_t low, int64_t high) {
  const double value = as_number(optional_member(object, key), key);
  if (value != std::floor(value) || value < static_cast<double>(low) ||
      value > static_cast<double>(high)) {
    throw InputError("'", key, "' must be an integer from ", low, " to ", high, ", not ", value);
  }
  return static_cast<int64_t>(value);
}

}  // namespace hornbeam::catboost
