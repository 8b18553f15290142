#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "params/settings.h"

// What XGBoost takes, or once took, beyond the declared parameters and their values.
namespace hornbeam {

struct IdleParam {
  std::string_view name;
  bool warns;  // XGBoost 3.4 does not use it for trees either
  std::string_view reason;
};

// The parameters that are accepted and cannot change the result.
std::span<const IdleParam> idle_params();

// The settings that mean what `setting` does, in declared names and values where there are any.
// Throws an InputError for a feature that Hornbeam does not have.
std::vector<Setting> respell(const Setting& setting, const Params& params,
                             std::vector<std::string>& warnings);

// The parameters of LightGBM, CatBoost, scikit-learn and others that would change their models.
// One that means just what one of ours does is taken as that. Any other is refused, since training
// without it gives another model than was asked for.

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
