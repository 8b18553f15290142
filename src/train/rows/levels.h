#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/error.h"

namespace hornbeam {

// Returns the levels of a quantile or expectile loss, or throws an InputError naming `parameter`.
inline std::vector<float> checked_levels(const std::vector<float>& levels,
                                         const std::string& parameter, const std::string& user) {
  if (levels.empty()) throw InputError(user, " needs the parameter ", parameter);
  if (!std::ranges::is_sorted(levels)) throw InputError(parameter, " must be in ascending order");
  return levels;
}

}  // namespace hornbeam
