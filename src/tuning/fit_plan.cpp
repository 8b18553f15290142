#include "tuning/fit_plan.h"

#include <nlohmann/json.hpp>

namespace hornbeam {

std::string FitPlan::text() const {
  return nlohmann::ordered_json{{"version", 1},
                                {"folds", folds},
                                {"consecutive", is_consecutive},
                                {"clips_labels", clips_labels},
                                {"replaced", encoding.replaced},
                                {"statistics", encoding.statistics},
                                {"calendars", encoding.calendars},
                                {"words", encoding.words},
                                {"keeps_times", encoding.keeps_times}}
      .dump();
}

FitPlan FitPlan::from(const std::string& text) try {
  const nlohmann::json stored = nlohmann::json::parse(text);
  if (stored.at("version") != 1) throw InputError("the plan needs a later release of Hornbeam");
  FitPlan plan{{stored.at("replaced"), stored.at("statistics"), stored.at("calendars"),
                stored.at("words"), stored.at("keeps_times")},
               stored.at("folds"),
               stored.at("consecutive"),
               stored.at("clips_labels")};
  const auto is_key = [](const std::vector<int32_t>& columns) {
    return columns.size() == 1 || (columns.size() == 2 && columns[0] != columns[1]);
  };
  if (plan.folds >= 0 && std::ranges::all_of(plan.encoding.statistics, is_key)) return plan;
  throw InputError("the plan is not one that a fit gave");
} catch (const nlohmann::json::exception& error) {
  throw InputError("the plan is not one that a fit gave: ", error.what());
}

}  // namespace hornbeam
