#include "tuning/default_params.h"

#include <cmath>

#include "math/elementary.h"
#include "params/declarations.h"

namespace hornbeam {
namespace {

constexpr int32_t kMostModels = 8;

// With many classes a model would grow unwieldy long before the budget ends.
constexpr double kMostTrees = 50'000;

// Smaller steps than the usual one gain less than further models do, unless the rounds are few.
constexpr double kUsualStep = 0.05;
constexpr double kFewestRounds = 140;
constexpr double kSmallestStep = 0.005;
constexpr double kSmallestRankingStep = 0.015;  // since a trial's best round is so uncertain
constexpr double kLargestStepOfFour = 0.12;     // beyond which two models do better
constexpr double kLargestStep = 0.25;
constexpr double kBolder = 2.5;  // where a blend, or many rows, take out more of the noise

// The final steps add up to this many times a trial's: with smaller steps the score improves for
// longer, and early stopping then waits for some more rounds.
constexpr double kOvershoot = 1.4;

}  // namespace

float rounded(double value) {
  double unit = 1;
  while (value > 0 && value / unit < 10) unit /= 10;
  while (std::isfinite(value) && value / unit >= 100) unit *= 10;
  return static_cast<float>(std::round(value / unit) * unit);
}

// More rows support more rounds and deeper trees.
void extrapolate(TreeStyle& style, Convergence& convergence, double growth) {
  convergence.distance *= portable_pow(growth, 0.3);
  style.depth += static_cast<int32_t>(std::lround(portable_log(growth) / portable_log(4.0)));
}

std::vector<Setting> DefaultParams::chosen_in(const Params& params) const {
  std::vector<std::string> names{"learning_rate",     "max_depth",        "subsample",
                                 "colsample_bytree",  "colsample_bynode", "min_child_weight",
                                 "reg_lambda",        "cat_smooth",       "cat_l2",
                                 "random_thresholds", "min_cat_weight"};
  if (objective_reads(params, "huber_slope")) names.emplace_back("huber_slope");
  if (params.traits().task == Task::kAft) names.emplace_back("aft_loss_distribution_scale");
  if (has_many_rows()) names.insert(names.end(), {"sampling_method", "leaves_from_all_rows"});
  if (params.max_leaves != given_.max_leaves)
    names.insert(names.end(), {"max_leaves", "grow_policy"});
  std::vector<Setting> settings;
  settings.reserve(names.size());
  for (const std::string& name : names) settings.push_back({name, param_text(params, name)});
  return settings;
}

DefaultParams::DefaultParams(const Examples& examples, int64_t rows, const Params& given,
                             std::span<const Setting> settings)
    : examples_(examples), rows_(rows), given_(given) {
  for (const Setting& setting : settings) given_names_.emplace(declared_name(setting.name));
}

// Softmax's hessian is 2p(1 - p) on average, where K / (K - 1) times p(1 - p) is the curvature
// along the step that K trees take together. Scaling the rate and the penalties undoes that.
// LambdaRank's hessian, as XGBoost defines it, is twice the second derivative.
double DefaultParams::curvature() const {
  if (given_.traits().task == Task::kRanking) return 2;
  const double classes = examples_.classes;
  return classes > 2 ? 2 * (classes - 1) / classes : 1;
}

float DefaultParams::rate_for(double step) const { return rounded(step * curvature()); }

std::optional<double> DefaultParams::given_step() const {
  if (!is_given("learning_rate")) return std::nullopt;
  return given_.learning_rate / curvature();
}

Params DefaultParams::params_for(const TreeStyle& style, double step) const {
  // Penalties count rows of the mean hessian. That of a rare class is tiny, yet a few of its rows
  // must not make a large leaf, so there they count rows of an even chance.
  const double row = examples_.mean_hessian;
  const double even_row = examples_.classes > 0 ? examples_.mean_weight * curvature() / 4 : row;
  Params params = given_;
  params.base_score = examples_.base_score;
  const auto choose = [&]<class Value>(std::string_view name, Value& field, Value value) {
    if (!is_given(name)) field = value;
  };
  choose("learning_rate", params.learning_rate, rate_for(step));
  choose("max_depth", params.max_depth, style.depth);
  choose("subsample", params.subsample, 0.8F);
  choose("colsample_bytree", params.colsample_bytree, style.column_share < 1 ? 0.85F : 1.0F);
  choose("colsample_bynode", params.colsample_bynode, style.column_share);
  choose("random_thresholds", params.random_thresholds, style.random_thresholds);
  choose("min_child_weight", params.min_child_weight, rounded(1.5 * row));
  choose("reg_lambda", params.reg_lambda, rounded((style.depth > 7 ? 2 : 4) * even_row));
  if (params.is_symmetric()) return params;
  choose("cat_smooth", params.cat_smooth, rounded(10 * row));
  choose("cat_l2", params.cat_l2, rounded(10 * row));
  choose("min_cat_weight", params.min_cat_weight, rounded(5 * row));
  return params;
}

// A tree needs no more than about this many rows, if those with large gradients are preferred.
double DefaultParams::thinned_share() const {
  constexpr double kRowsForATree = 240'000;
  return greater(0.15, kRowsForATree / static_cast<double>(rows_));
}

// Gradients and leaf values still take all rows.
double DefaultParams::saving_by_thinning() const {
  return thins_rows() ? 1 / (thinned_share() + 0.2) : 1;
}

Params DefaultParams::final_params_for(const TreeStyle& style, double step) const {
  Params params = params_for(style, step);
  if (!thins_rows()) return params;
  params.subsample = rounded(thinned_share());
  if (!is_given("sampling_method")) params.sampling_method = "gradient_based";
  if (!is_given("leaves_from_all_rows")) params.leaves_from_all_rows = true;
  return params;
}

// Averaging and small steps gain less on more rows, where they also cost more. Trees for many
// outputs are smaller and share what they learn.
double DefaultParams::budget() const {
  const double trees = 4000 * portable_pow(30'000 / static_cast<double>(rows_), 0.3);
  return clamped(trees, 1500.0, 8000.0) * portable_pow(examples_.outputs, 2.0 / 3);
}

Schedule DefaultParams::schedule(const Convergence& convergence, double work,
                                 std::optional<int32_t> models, std::optional<int32_t> rounds,
                                 bool is_blended) const {
  // Rounds of all models together.
  const double affordable =
      lesser(work / convergence.work_per_round, kMostTrees / examples_.outputs);
  const double distance = kOvershoot * convergence.distance;
  std::optional<double> step = given_step();
  if (!step && rounds) step = clamped(convergence.distance / *rounds, kSmallestStep, 0.5);
  if (!models) {
    const double each = rounds ? *rounds : distance / greater(step.value_or(kUsualStep), 1e-9);
    // An even number, so that two threads share them well.
    models = 2 * static_cast<int32_t>(clamped(affordable / each / 2, 2.0, kMostModels / 2.0));
    if (*models * distance / affordable > kLargestStepOfFour) models = 2;
  }
  if (!step) {
    const double least =
        given_.traits().task == Task::kRanking ? kSmallestRankingStep : kSmallestStep;
    const double alone = clamped(convergence.distance / kFewestRounds, least, kUsualStep);
    const double ample =
        is_blended || has_many_rows() ? lesser(kBolder * alone, 2 * kUsualStep) : alone;
    step = clamped(*models * distance / affordable, ample, kLargestStep);
  }
  return {*models, *step};
}

// A model loses little by a sixteenth of the rows, but together they must hold out enough to
// validate on.
int32_t DefaultParams::folds_for(int32_t models) const {
  constexpr int64_t kValidationRows = 4000;
  constexpr int64_t kOfManyRows = 30'000;
  if (has_many_rows())
    return static_cast<int32_t>(
        greater<int64_t>(clamped<int64_t>(rows_ / kOfManyRows, 16, 128), models));
  const int64_t folds = clamped<int64_t>(examples_.rows() * models / kValidationRows, 5, 16);
  return static_cast<int32_t>(lesser(greater<int64_t>(folds, models), examples_.rows()));
}

}  // namespace hornbeam
