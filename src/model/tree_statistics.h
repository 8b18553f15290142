#pragma once

#include "model/tree.h"

// Statistics that follow from a tree's leaves take no room in a compact model file.
namespace hornbeam {

// Makes a split's cover the sum of its children's. A leaf's base weight becomes its value, and a
// split's the mean of its children's by their covers.
void derive_statistics(Tree& tree);

// Whether that would change nothing, and no leaf has a gain.
bool has_derived_statistics(const Tree& tree);

// Keeps 8 significant bits of leaf values, covers and gains, and derives the other statistics.
// Values that were in order stay so.
void round_statistics(Tree& tree);

}  // namespace hornbeam
