#pragma once

#include <span>
#include <string_view>

// The parameters of LightGBM, CatBoost, scikit-learn and others that would change their models.
// One that means just what one of ours does is taken as that. Any other is refused, since training
// without it gives another model than was asked for.
namespace hornbeam {

struct ForeignParams {
  std::string_view names;   // with spaces between
  std::string_view advice;  // empty if Hornbeam has nothing like them
};

std::span<const ForeignParams> foreign_params();

// Names with the same meaning, unit and range of values as ours, whatever else is set.
struct EqualParams {
  std::string_view names;  // with spaces between
  std::string_view ours;
};

std::span<const EqualParams> equal_params();

// Our name for such a parameter. Any other name is returned as it is.
std::string_view our_name_for(std::string_view name);

}  // namespace hornbeam
