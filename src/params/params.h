#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/memory.h"
#include "params/objectives.h"
#include "params/param_list.h"

namespace hornbeam {

// Both name the same algorithm here.
inline bool is_linear_updater(std::string_view name) {
  return name == "shotgun" || name == "coord_descent";
}

// The training parameters, under XGBoost's names. param_list.h declares the fields.
struct Params {
#define HB_FIELD(section, Type, name, initial, ...) Type name = initial;
  HB_EACH_PARAM(HB_FIELD)
#undef HB_FIELD

  // The linear booster has other defaults for these two. Setting either parameter sets it here too.
  float linear_learning_rate = 0.5F;
  float linear_lambda = 0;

  const ObjectiveTraits& traits() const { return objective_traits(objective); }
  bool is_linear() const { return booster == "gblinear"; }
  bool is_symmetric() const { return grow_policy == "symmetric"; }
  bool is_monotone(int32_t column) const {
    return column < std::ssize(monotone_constraints) && monotone_constraints[column] != 0;
  }
  bool has_monotone_constraints() const {
    return std::ranges::any_of(monotone_constraints, [](int32_t sign) { return sign != 0; });
  }
  bool combines_columns() const {
    return !(column_sums.empty() && column_differences.empty() && column_ratios.empty());
  }

  bool operator==(const Params&) const = default;
};

}  // namespace hornbeam
