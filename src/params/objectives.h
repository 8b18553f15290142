#pragma once

#include <span>

#include "math/objective_traits.h"

namespace hornbeam {

std::span<const ObjectiveTraits> objectives();

// Throws an InputError for an unknown name.
const ObjectiveTraits& objective_traits(std::string_view name);

// What trains a label of so many classes: the `wanted` objective if it can, or else the usual one.
const ObjectiveTraits& objective_for_classes(int32_t classes, const ObjectiveTraits* wanted);

}  // namespace hornbeam
