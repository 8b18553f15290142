#pragma once

#include <span>
#include <string>
#include <string_view>

#include "model/tree.h"

// The trees of a compact model file. docs/model-files.md has the layout.
namespace hornbeam {

// Loses nothing. It is shortest for trees that have been through round_statistics.
std::string tree_bytes(std::span<const Tree> trees);

// Throws an InputError unless the bytes are `count` trees that read only the first `columns`
// columns. Time and memory are proportional to the size of the bytes.
std::vector<Tree> trees_from_bytes(std::string_view bytes, size_t count, int32_t columns);

}  // namespace hornbeam
