#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/memory.h"
#include "params/objectives.h"
#include "params/param_list.h"

namespace hornbeam {

// The training parameters, under XGBoost's names. param_list.h declares the fields.
struct Params {
#define HB_FIELD(section, Type, name, initial, ...) Type name = initial;
  HB_EACH_PARAM(HB_FIELD)
#undef HB_FIELD

  const ObjectiveTraits& traits() const { return objective_traits(objective); }
  float delta_step_limit() const { return max_delta_step.value_or(traits().max_delta_step); }

  bool operator==(const Params&) const = default;
};

}  // namespace hornbeam
