#pragma once

#include <string>
#include <string_view>

#include "model/model.h"

// Hornbeam's own model file. docs/model-files.md has the layout.
namespace hornbeam {

bool is_compact_file(std::string_view bytes);

std::string compact_file(const Model& model);

// Throws an InputError if it is damaged or from a later release.
Model model_from_compact_file(std::string_view bytes);

}  // namespace hornbeam
