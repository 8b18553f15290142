#include "model/combined_columns.h"

namespace hornbeam {
namespace {

bool holds_all(std::span<const int32_t> set, std::span<const int32_t> sources) {
  return std::ranges::all_of(sources,
                             [&](int32_t source) { return std::ranges::count(set, source) > 0; });
}

}  // namespace

void check_combined_columns(std::span<const int32_t> sources, size_t most, const Schema& schema) {
  if (sources.size() < 2 || sources.size() > most) {
    throw InputError("it needs ", most == 2 ? "two" : "two or three", " columns, not ",
                     sources.size());
  }
  for (const int32_t source : sources) {
    if (source < 0 || source >= schema.columns)
      throw InputError("it names column ", source, ", but there are only ", schema.columns);
    if (schema.is_categorical(source)) throw InputError(schema.describe(source), " is categorical");
    if (std::ranges::count(sources, source) > 1)
      throw InputError("it has ", schema.describe(source), " twice");
  }
}

std::vector<Derivation> combinations_in(const Params& params, const Schema& schema) {
  std::vector<Derivation> derivations;
  const auto add = [&](const char* name, const std::vector<std::vector<int32_t>>& lists,
                       size_t most, Combination rule) {
    for (int number = 0; const std::vector<int32_t>& sources : lists) {
      try {
        check_combined_columns(sources, most, schema);
        if (!constraints_allow(params, sources))
          throw InputError(
              "a split on it would break monotone_constraints or interaction_constraints");
      } catch (const InputError& error) {
        throw InputError("entry ", number, " of ", name, ": ", error.what());
      }
      if (!rule.is_ratio()) rule.terms = static_cast<int32_t>(sources.size());
      rule.weights[2] = rule.terms == 3 ? 1 : 0;
      derivations.push_back(combination_of(sources, rule));
      ++number;
    }
  };
  add("column_sums", params.column_sums, kMostSources, {2, {1, 1}});
  add("column_differences", params.column_differences, 2, {2, {1, -1}});
  add("column_ratios", params.column_ratios, 2, {});
  return derivations;
}

bool constraints_allow(const Params& params, std::span<const int32_t> sources) {
  const auto& sets = params.interaction_constraints;
  return std::ranges::none_of(sources,
                              [&](int32_t source) { return params.is_monotone(source); }) &&
         (sets.empty() ||
          std::ranges::any_of(sets, [&](const auto& set) { return holds_all(set, sources); }));
}

void allow_interactions(const Params& params, std::span<const int32_t> sources, int32_t column,
                        Params& widened) {
  for (size_t set = 0; set < params.interaction_constraints.size(); ++set) {
    if (holds_all(params.interaction_constraints[set], sources))
      widened.interaction_constraints[set].push_back(column);
  }
}

}  // namespace hornbeam
