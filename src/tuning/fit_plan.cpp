#include "tuning/fit_plan.h"

#include <nlohmann/json.hpp>

#include "model/combined_columns.h"
#include "tuning/blend_weights.h"

namespace hornbeam {
namespace {

// The sources and weights of each, with no weights for a ratio.
using StoredCombinations = std::vector<std::pair<std::vector<int32_t>, std::vector<float>>>;
using StoredKinds = std::vector<std::tuple<size_t, float, int32_t, int32_t, int32_t>>;

[[noreturn]] void refuse_plan(const char* detail = "") {
  throw InputError("the plan is not one that a fit gave", *detail != 0 ? ": " : "", detail);
}

std::vector<Derivation> combinations_from(const StoredCombinations& stored, const Schema& schema) {
  std::vector<Derivation> combinations;
  for (const auto& [sources, weights] : stored) {
    if (!weights.empty() && weights.size() != sources.size()) refuse_plan();
    check_combined_columns(sources, weights.empty() ? 2 : kMostSources, schema);
    Combination rule{static_cast<int32_t>(weights.size())};
    std::ranges::copy(weights, rule.weights);
    combinations.push_back(combination_of(sources, rule));
  }
  return combinations;
}

std::vector<KindPlan> kinds_from(const StoredKinds& stored) {
  std::vector<KindPlan> kinds;
  int64_t all_parts = 0;
  for (const auto& [kind, rate, leaves, rounds, parts] : stored) {
    if (kind >= kModelKindNames.size() || (kind == 0) != kinds.empty() || !(rate >= 0) ||
        leaves < 0 || rounds < 1 || parts < 0) {
      refuse_plan();
    }
    kinds.push_back({static_cast<ModelKind>(kind), rate, leaves, rounds, parts});
    all_parts += parts;
  }
  if (all_parts != kWeightParts) refuse_plan();
  return kinds;
}

}  // namespace

std::string FitPlan::text() const {
  StoredCombinations combinations;
  for (const Derivation& each : encoding.combinations) {
    const auto& rule = std::get<Combination>(each.rule);
    combinations.emplace_back(each.sources, std::vector(rule.weights, rule.weights + rule.terms));
  }
  StoredKinds stored;
  for (const auto& [kind, rate, leaves, rounds, parts] : kinds)
    stored.emplace_back(static_cast<size_t>(kind), rate, leaves, rounds, parts);
  return nlohmann::ordered_json{{"version", 1},
                                {"folds", folds},
                                {"consecutive", is_consecutive},
                                {"clips_labels", clips_labels},
                                {"replaced", encoding.replaced},
                                {"statistics", encoding.statistics},
                                {"calendars", encoding.calendars},
                                {"words", encoding.words},
                                {"keeps_times", encoding.keeps_times},
                                {"combinations", combinations},
                                {"masked", encoding.masked},
                                {"dropped", encoding.dropped},
                                {"free", is_free},
                                {"kinds", stored},
                                {"model_bytes", model_bytes.value_or(0)}}
      .dump();
}

FitPlan FitPlan::from(const std::string& text, const Schema& schema) try {
  const nlohmann::json stored = nlohmann::json::parse(text);
  if (stored.at("version") != 1) throw InputError("the plan needs a later release of Hornbeam");
  const int64_t bytes = stored.at("model_bytes");
  FitPlan plan{
      {stored.at("replaced"), stored.at("statistics"), stored.at("calendars"), stored.at("words"),
       stored.at("keeps_times"), combinations_from(stored.at("combinations"), schema),
       stored.at("masked"), stored.at("dropped")},
      stored.at("folds"),
      stored.at("consecutive"),
      stored.at("clips_labels"),
      stored.at("free"),
      kinds_from(stored.at("kinds")),
      bytes > 0 ? std::optional(bytes) : std::nullopt};
  const auto is_key = [](const std::vector<int32_t>& columns) {
    return columns.size() == 1 || (columns.size() == 2 && columns[0] != columns[1]);
  };
  if (std::ssize(plan.encoding.dropped) >= schema.columns || plan.folds < 0 ||
      !std::ranges::all_of(plan.encoding.statistics, is_key))
    refuse_plan();
  return plan;
} catch (const nlohmann::json::exception& error) {
  refuse_plan(error.what());
}

}  // namespace hornbeam
