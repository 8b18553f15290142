#include "params/settings.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <optional>

#include "base/caller.h"
#include "math/losses/softmax.h"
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

// So that max-depth and maxDepth are max_depth.
std::string letters_of(std::string_view name) {
  std::string letters;
  for (const unsigned char letter : name) {
    if (std::isalnum(letter) != 0) letters += static_cast<char>(std::tolower(letter));
  }
  return letters;
}

struct KnownName {
  std::string_view name;
  const ForeignParams* foreign;  // null for one that we take
};

// Other libraries' names take part, or a slip for lambda_l1 would be taken for lambda.
std::optional<KnownName> name_within_a_slip(std::string_view unknown) {
  const std::string letters = letters_of(unknown);
  std::optional<KnownName> nearest;
  size_t least = std::clamp<size_t>(letters.size(), 4, 6) - 3;
  const auto consider = [&](KnownName known) {
    if (known.name.empty()) return;
    const size_t distance = edit_distance(letters, letters_of(known.name));
    if (distance < least || known.name == unknown) {
      least = distance;
      nearest = known;
    }
  };
  for (const Declaration& declared : declarations()) {
    for (const std::string_view name : {declared.name, declared.alias}) consider({name, nullptr});
  }
  for (const EqualParams& equal : equal_params()) {
    for (const std::string_view name : split_words(equal.names)) consider({name, nullptr});
  }
  for (const ForeignParams& foreign : foreign_params()) {
    for (const std::string_view name : split_words(foreign.names)) consider({name, &foreign});
  }
  return nearest;
}

// Throws an InputError for another library's name.
std::string unknown_name_warning(const std::string& name) {
  const std::optional<KnownName> known = name_within_a_slip(name);
  if (!known || known->foreign == nullptr) {
    const std::string hint = known ? join_text("; did you mean '", known->name, "'?") : "";
    return "unknown parameter '" + name + "' is not used" + hint;
  }
  const std::string_view advice = known->foreign->advice;
  throw InputError("'", name, "' is not a training parameter of Hornbeam",
                   known->name == name ? "" : join_text(", nor is '", known->name, "'"), ": ",
                   advice.empty() ? "it has no equivalent, so leave it out" : advice);
}

// As in XGBoost, classes without an objective mean softmax.
bool asks_only_for_classes(const Params& before, const Params& after,
                           std::span<const Setting> settings) {
  return before.num_class <= 1 && after.num_class > 1 && after.objective == Params().objective &&
         std::ranges::count(settings, "objective", &Setting::name) == 0;
}

}  // namespace

void set_params(Params& params, std::span<const Setting> settings) {
  Params changed = params;
  std::vector<std::string> warnings;
  std::vector<std::string> unknown_names;
  for (const Setting& given : settings) {
    for (const auto& [name, value] : respell(given, changed, warnings)) {
      if (const Declaration* declared = find_declaration(our_name_for(name))) {
        read_value(*declared, value, changed);
        if (declared->name == "learning_rate") changed.linear_learning_rate = changed.learning_rate;
        if (declared->name == "reg_lambda") changed.linear_lambda = changed.reg_lambda;
        if (name == "base_score" && !changed.base_score.empty()) changed.boost_from_average = false;
      } else {
        unknown_names.push_back(name);
      }
    }
  }
  for (const std::string& name : unknown_names) {
    std::string warning = unknown_name_warning(name);
    if (changed.validate_parameters) warnings.push_back(std::move(warning));
  }
  if (asks_only_for_classes(params, changed, settings)) changed.objective = kSoftmax.name;
  if (changed.verbosity > 0) std::ranges::for_each(warnings, warn);
  params = std::move(changed);
}

std::string_view declared_name(std::string_view name_or_alias) {
  const Declaration* declared = find_declaration(our_name_for(name_or_alias));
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
