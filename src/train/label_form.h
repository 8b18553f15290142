#pragma once

#include <cstdint>
#include <string_view>

namespace hornbeam {

// How an objective's best model changes with the origin and the unit of its label.
struct LabelForm {
  enum class Kind : uint8_t {
    kFixed,     // the label has neither, as a class
    kLocation,  // margins are in the label's unit, and move with its origin
    kRate,      // margins are logarithms, so a change of unit shifts them
  };

  Kind kind = Kind::kFixed;
  bool has_levels = false;     // the outputs are quantiles or expectiles of one label
  bool stacks_levels = false;  // each margin after the first is a step from the level before
  bool keeps_total = false;    // predictions should add up to the labels, as counts do
};

inline LabelForm label_form_of(std::string_view objective) {
  using enum LabelForm::Kind;
  if (objective == "reg:quantileerror") return {.kind = kLocation, .has_levels = true};
  if (objective == "reg:expectileerror") {
    return {.kind = kLocation, .has_levels = true, .stacks_levels = true};
  }
  if (objective == "reg:squarederror" || objective == "reg:absoluteerror" ||
      objective == "reg:pseudohubererror") {
    return {kLocation};
  }
  if (objective == "count:poisson" || objective == "reg:tweedie") {
    return {.kind = kRate, .keeps_total = true};
  }
  return {objective == "reg:gamma" ? kRate : kFixed};
}

// Whether the metric depends only on the differences between labels and predictions.
inline bool ignores_origin(std::string_view metric) {
  return metric == "rmse" || metric == "mae" || metric == "mphe" || metric == "quantile" ||
         metric == "expectile";
}

}  // namespace hornbeam
