#include "params/settings.h"

#include <algorithm>
#include <numeric>

#include "base/caller.h"
#include "params/other_spellings.h"
#include "params/value_text.h"

namespace hornbeam {
namespace {

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t substituted = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({substituted, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

// Empty when more than half of the letters would have to change.
std::string_view nearest_name(std::string_view unknown) {
  std::string_view nearest;
  size_t least = unknown.size() / 2 + 1;
  for (const Declaration& declared : declarations()) {
    for (const std::string_view name : {declared.name, declared.alias}) {
      if (const size_t distance = edit_distance(unknown, name); distance < least) {
        least = distance;
        nearest = name;
      }
    }
  }
  return nearest;
}

std::string unknown_name_warning(const std::string& name) {
  const std::string_view nearest = nearest_name(name);
  const std::string advice = nearest.empty() ? "" : join_text("; did you mean '", nearest, "'?");
  return "unknown parameter '" + name + "' is not used" + advice;
}

}  // namespace

void set_params(Params& params, std::span<const Setting> settings) {
  Params changed = params;
  std::vector<std::string> warnings;
  std::vector<std::string> unknown_names;
  for (const Setting& given : settings) {
    for (const auto& [name, value] : respell(given, changed, warnings)) {
      if (const Declaration* declared = find_declaration(name)) {
        read_value(*declared, value, changed);
        if (name == "base_score" && !changed.base_score.empty()) changed.boost_from_average = false;
      } else {
        unknown_names.push_back(name);
      }
    }
  }
  if (changed.validate_parameters) {
    for (const std::string& name : unknown_names) warnings.push_back(unknown_name_warning(name));
  }
  if (changed.verbosity > 0) std::ranges::for_each(warnings, warn);
  params = std::move(changed);
}

std::string_view declared_name(std::string_view name_or_alias) {
  const Declaration* declared = find_declaration(name_or_alias);
  return declared != nullptr ? declared->name : std::string_view();
}

std::string param_text(const Params& params, std::string_view name) {
  const Declaration* declared = find_declaration(name);
  if (declared == nullptr) throw InputError("unknown parameter '", name, "'");
  return value_text(*declared, params);
}

std::string device_text(Device device) {
  return device.is_cuda() ? "cuda:" + std::to_string(device.cuda_ordinal) : "cpu";
}

}  // namespace hornbeam
