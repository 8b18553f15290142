#pragma once

#include <string>
#include <string_view>

#include "params/declarations.h"

// The value of one declared parameter, to and from text.
namespace hornbeam {

// Throws an InputError naming the parameter, the value and the values that are allowed.
void read_value(const Declaration& declared, std::string_view text, Params& params);

std::string value_text(const Declaration& declared, const Params& params);

// Such as "an integer from 2 to 65536".
std::string describe_allowed(const Declaration& declared);

}  // namespace hornbeam
