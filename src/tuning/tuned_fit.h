#pragma once

#include <functional>
#include <optional>

#include "tuning/fold_ensemble.h"
#include "tuning/prepared_rows.h"

// Training with no parameters to tune. Short trials choose the columns and the style of the trees,
// and the model is the mean of several, each stopped early on rows that the others train on.
// The result depends on the data, the settings and the seed alone.
namespace hornbeam {

constexpr int64_t kDefaultStatisticsBytes = int64_t{32} << 20;

struct FitProgress {
  std::string stage;
  int32_t rounds;
  double done;  // from 0 to 1, by the budget
  std::string metric;
  std::optional<double> score;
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
};

struct TunedFit {
  std::unique_ptr<Booster> booster;
  std::vector<Setting> settings;  // each parameter that is chosen unless given
  int32_t rounds = 0;
  int32_t models = 0;
  std::vector<std::vector<int32_t>> statistics;  // the columns of each table
  std::vector<ScoreCurve> curves;                // up to `rounds`
};

// What fit_tuned would refuse among the parameters, if anything.
std::optional<std::string> why_not_tunable(const Params& params);

// With evaluation sets no row is held out, and the last set guides every choice. The absent
// entries of sparse rows are zeros. Runs in one process.
TunedFit fit_tuned(const GivenRows& training, std::span<const GivenRows> evaluation_sets,
                   const FitOptions& options, Environment environment);

}  // namespace hornbeam
