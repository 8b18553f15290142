#pragma once

#include <functional>
#include <optional>

#include "booster/booster.h"
#include "fit/splitter.h"

namespace hornbeam {

constexpr int64_t kDefaultStatisticsBytes = int64_t{32} << 20;

struct FitProgress {
  std::string stage;  // "trials" or "training"
  int32_t rounds;
  double done;  // from 0 to 1, by the budget
  std::string metric;
  std::optional<double> score;
  int32_t trials = 0;       // that have begun
  double seconds_left = 0;  // if the rest of the budget is spent
};

// The caller's functions. They run on its thread, and get a plane for each output, on the host.
struct MetricFunction {
  std::string name;
  bool is_maximized;
  // It gets margins if the objective is a function too.
  std::function<double(const RowFields&, std::span<const float> predictions)> score;
};
using ObjectiveFunction =
    std::function<void(const RowFields&, std::span<const float> margins, std::span<GradientPair>)>;

// Around each round of the final models, counted from 0. True stops the training.
struct RoundCallbacks {
  std::function<bool(int32_t round, std::optional<float>& learning_rate)> before{};
  std::function<bool(int32_t round, const Scores& scores)>
      after{};  // a score's `data` is its set's number

  explicit operator bool() const { return before || after; }
};

struct FitOptions {
  std::vector<Setting> settings;  // what they name is not chosen
  std::optional<int32_t> rounds;  // exactly; or, with `patience`, at most
  std::optional<int32_t> patience;
  std::optional<int32_t> models;
  double effort = 1;  // multiplies the budget
  // The most that the model's tables may take. With none, the model is portable.
  int64_t statistics_bytes = 0;
  std::optional<float> missing;                    // the marker that the tables were made with
  std::function<void(const FitProgress&)> report;  // may be empty

  std::optional<int32_t> folds{};
  std::vector<Fold> given_folds{};  // of the training rows as they are given
  std::optional<bool> shuffle{};    // random folds, or consecutive ones; unless given it is chosen
  bool refit = false;               // trains the final model on the last evaluation set too
  std::vector<int32_t> time_columns{};
  std::optional<double> seconds{};       // the time limit
  std::string plan{};                    // from a fit with a time limit, to repeat it
  std::shared_ptr<const Model> start{};  // to train further

  std::optional<int64_t> model_bytes{};  // the most for the model's compact file
  int64_t added_bytes = 0;               // of those, what the caller will add beyond the usual

  bool keeps_labels = false;  // in their own origin and unit

  std::vector<MetricFunction> metrics{};  // follow those of the settings
  ObjectiveFunction objective{};
  RoundCallbacks callbacks{};

  bool is_repeatable() const { return seconds || !plan.empty(); }
  bool calls_back() const { return !metrics.empty() || objective || callbacks; }

  // A function may mean anything by the labels, so it gets them as they are.
  Scaling scaling(const Params& params) const {
    return objective || keeps_labels ? Scaling::kFixed : params.traits().scaling;
  }
};

}  // namespace hornbeam
