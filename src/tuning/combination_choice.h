#pragma once

#include "tuning/examples.h"

namespace hornbeam {

// Sums, differences and ratios of the `columns` that are numeric, favouring those of high
// `importances`, which go by the examples' columns. Some are the candidates that best explain
// `residuals`, the gradients that plain trees have left. The others are drawn at random, with each
// column signed by its slope, because a mean of many slanted splits draws a smooth boundary.
std::vector<Derivation> choose_combinations(const Examples& examples,
                                            std::span<const int32_t> columns,
                                            std::span<const double> importances,
                                            std::span<const GradientPair> residuals, int64_t seed);

}  // namespace hornbeam
