#pragma once

#include <string_view>

#include "model/document.h"

// Files that people take for models. Each function throws an InputError that says what the file
// is, if it knows.
namespace hornbeam {

// Drops white space and a UTF-8 byte order mark.
std::string_view without_leading_space(std::string_view bytes);

// By how the file starts.
void refuse_other_file(std::string_view bytes);

// By the members of a JSON or UBJSON object.
void refuse_other_document(const Document& document);

}  // namespace hornbeam
