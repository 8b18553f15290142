#pragma once

#include <span>
#include <string_view>

// The parameters of LightGBM, CatBoost, scikit-learn and others that would change their models.
// Each is refused, since training without it gives another model than was asked for.
namespace hornbeam {

struct ForeignParams {
  std::string_view names;   // with spaces between
  std::string_view advice;  // empty if Hornbeam has nothing like them
};

std::span<const ForeignParams> foreign_params();

}  // namespace hornbeam
