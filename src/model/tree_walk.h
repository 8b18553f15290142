#pragma once

#include <vector>

#include "model/tree.h"

namespace hornbeam {

struct Visit {
  int32_t node;
  int32_t parent;  // -1 for the root
  int32_t depth;
};

// The nodes that the root reaches: each before its left subtree, and that before its right. Throws
// an InputError if a child does not exist or is reached twice.
std::vector<Visit> walk_tree(const Tree& tree);

}  // namespace hornbeam
