#pragma once

#include <cstdint>
#include <string_view>

namespace hornbeam {

// What the label means. Cox and AFT are the two models of survival.
enum class Task : uint8_t { kRegression, kBinary, kMulticlass, kRanking, kCox, kAft };

// How a row's margins become its predictions.
enum class Link : uint8_t {
  kIdentity,
  kLogit,
  kLog,
  kLog1p,
  kSign,  // 1 if the margin is positive, and otherwise 0
  kSoftmax,
  kArgmax,   // the number of the likeliest class
  kSorted,   // several quantiles of one label, which must not cross
  kStacked,  // several expectiles: each margin after the first gives the step from the one before
};

enum class LabelRange : uint8_t {
  kFinite,
  kNotNegative,
  kPositive,
  kAboveMinusOne,
  kProbability,
  kZeroOrOne
};

// How a pointwise loss estimates the prediction before any tree.
enum class Intercept : uint8_t { kMean, kMeanOfLog1p, kMajority };

// How the best model changes with the origin and the unit of the label.
enum class Scaling : uint8_t {
  kFixed,     // the label has neither, as a class
  kLocation,  // margins are in the label's unit, and move with its origin
  kRate,      // margins are logarithms, so a change of unit shifts them
};

// All that other code may know of an objective. Each is declared beside its loss.
struct ObjectiveTraits {
  std::string_view name;
  Task task = Task::kRegression;
  Link link = Link::kIdentity;
  std::string_view metric;     // the default one
  std::string_view section{};  // of param_list.h, whose parameters it reads and model files keep
  LabelRange labels = LabelRange::kFinite;
  Intercept intercept = Intercept::kMean;
  Scaling scaling = Scaling::kFixed;
  bool keeps_total = false;  // predictions should add up to the labels, as counts do

  bool is_classifier() const { return task == Task::kBinary || task == Task::kMulticlass; }
  bool predicts_log_odds() const { return task == Task::kBinary && link == Link::kIdentity; }

  // Of a model with so many outputs. 0 unless it has one label, which is a class.
  int32_t classes(int32_t outputs) const {
    if (task == Task::kMulticlass) return outputs;
    return task == Task::kBinary && outputs == 1 ? 2 : 0;
  }

  // Whether the outputs are quantiles or expectiles of one label.
  bool has_levels() const { return link == Link::kSorted || link == Link::kStacked; }

  // The link that gives the probabilities of classes.
  Link probability_link() const {
    if (task == Task::kMulticlass) return Link::kSoftmax;
    return predicts_log_odds() ? Link::kLogit : link;
  }
};

}  // namespace hornbeam
