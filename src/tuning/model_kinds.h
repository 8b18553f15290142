#pragma once

#include <array>
#include <string_view>

#include "params/params.h"

namespace hornbeam {

// A self-tuned model is a weighted mean of fold ensembles that differ in kind, and so in their
// errors. The plain kind is always trained, and the others follow from its parameters.
enum class ModelKind : uint8_t {
  kPlain,
  kLinear,     // a linear model, and shallow trees for what it leaves
  kCombined,   // trees that also split on sums, differences and ratios of columns
  kSymmetric,  // symmetric trees on coarse bins
};

constexpr std::array<std::string_view, 4> kModelKindNames{"plain", "linear", "combined",
                                                          "symmetric"};

inline std::string_view name_of(ModelKind kind) {
  return kModelKindNames[static_cast<size_t>(kind)];
}

Params params_of_kind(ModelKind kind, Params plain);

}  // namespace hornbeam
