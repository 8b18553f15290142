#pragma once

#include <span>
#include <string>
#include <string_view>

#include "params/params.h"

// Parameters as text, spelt as XGBoost's Python package spells them.
namespace hornbeam {

struct Setting {
  std::string name;
  std::string value;

  bool operator==(const Setting&) const = default;
};

// Applies the settings in order, or none of them: a bad or unsupported value, or another library's
// name for something that we have no exact equivalent of, throws an InputError naming the
// parameter. Other unknown names and old spellings get a warning. Each `eval_metric` adds to the
// list, a `base_score` turns `boost_from_average` off, and `num_class` without an objective chooses
// multi:softmax.
void set_params(Params& params, std::span<const Setting> settings);

inline void set_param(Params& params, const std::string& name, const std::string& value) {
  const Setting setting{name, value};
  set_params(params, {&setting, 1});
}

// The name under which a parameter is declared ("eta" gives "learning_rate"), or an empty string
// for a name that is not declared.
std::string_view declared_name(std::string_view name_or_alias);

// Text that set_params reads back to the same value. Empty for a parameter that is unset.
std::string param_text(const Params& params, std::string_view name);

// "cpu" or "cuda:0".
std::string device_text(Device device);

}  // namespace hornbeam
