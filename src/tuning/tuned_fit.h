#pragma once

#include "tuning/fold_ensemble.h"
#include "tuning/prepared_rows.h"

// Training with no parameters to tune. Short trials choose the columns and the style of the trees,
// and the model is the mean of several, each stopped early on rows that the others train on.
// The result depends on the data, the settings and the seed alone, unless there is a time limit.
namespace hornbeam {

struct TunedFit {
  std::unique_ptr<Booster> booster;
  std::vector<Setting> settings;  // each parameter that is chosen unless given
  int32_t rounds = 0;
  int32_t models = 0;
  std::vector<std::vector<int32_t>> statistics;  // the columns of each table
  std::vector<ScoreCurve> curves;                // up to `rounds`
  std::optional<Validation> validation{};        // of held-out rows, if there were any
  std::string plan{};                            // with a time limit; see FitPlan
  // If the folds held out every training row: its prediction or its classes' probabilities, row by
  // row.
  std::vector<double> out_of_fold{};
  std::vector<std::pair<std::string, double>> weights{};  // of each kind of model that has any
};

// What fit_tuned would refuse among the parameters, if anything.
std::optional<std::string> why_not_tunable(const Params& params);

// With evaluation sets no row is held out, and the last set guides every choice. The absent
// entries of sparse rows are zeros. In a group, every rank is given all rows. Beyond kManyRows
// they divide the work of the final model, and all get that of one process.
TunedFit fit_tuned(const GivenRows& training, std::span<const GivenRows> evaluation_sets,
                   const FitOptions& options, Environment environment);

// For stored rows, which may be binned or paged. Parameters are chosen on a sample, and one model
// with no derived columns is trained on all rows. It stops early on the last evaluation set.
// In a group, each rank has its share of the rows.
TunedFit fit_tuned(Matrix& training, std::span<Matrix* const> evaluation_sets,
                   const FitOptions& options, Environment environment);

}  // namespace hornbeam
