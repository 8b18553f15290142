#pragma once

#include <string>
#include <variant>
#include <vector>

#include "math/combination.h"
#include "model/statistic_table.h"
#include "model/word_table.h"

namespace hornbeam {

static_assert(kMostStatisticParts <= kMostSources);

// The rule that gives the calendar parts of a time, as in math/calendar.h.
struct CalendarParts {
  static constexpr const char* kName = "calendar parts";
  static constexpr const char* kNameOfOne = "a calendar part";

  bool operator==(const CalendarParts&) const = default;
};

// How a model computes some derived columns from a row's values in a few of the schema's columns.
// Derived columns are numeric. The trees number them after the schema's, derivation by derivation.
//
// Only `rule` differs between kinds. A kind of rule also has a place in the model file
// (model/model_document.h) and a kernel that computes its columns (predict/derived_columns.h).
struct Derivation {
  std::vector<int32_t> sources;    // 1 to kMostSources different columns of the schema
  std::vector<std::string> names;  // one for each derived column, such as "mean" or "count"
  std::variant<StatisticTable, CalendarParts, WordTable, Combination> rule;

  int32_t width() const { return static_cast<int32_t>(names.size()); }

  bool is_combination() const { return std::holds_alternative<Combination>(rule); }

  bool operator==(const Derivation&) const = default;

  // How messages speak of the rule's kind.
  struct Wording {
    const char* name;  // in the plural
    const char* name_of_one;
  };
  Wording wording() const {
    return std::visit([](const auto& own) { return Wording{own.kName, own.kNameOfOne}; }, rule);
  }
};

inline Derivation combination_of(std::vector<int32_t> sources, const Combination& rule) {
  return {std::move(sources), {rule.is_ratio() ? "ratio" : "sum"}, rule};
}

}  // namespace hornbeam
