#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/memory.h"
#include "params/param_list.h"

namespace hornbeam {

// The training parameters, under XGBoost's names. param_list.h declares the fields.
struct Params {
#define HB_FIELD(section, Type, name, initial, ...) Type name = initial;
  HB_EACH_PARAM(HB_FIELD)
#undef HB_FIELD

  float delta_step_limit() const {
    return max_delta_step.value_or(objective == "count:poisson" ? 0.7F : 0.0F);
  }

  bool operator==(const Params&) const = default;
};

}  // namespace hornbeam
