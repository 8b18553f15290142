#pragma once

#include <optional>
#include <set>
#include <string>

#include "fit/fold_plan.h"
#include "params/settings.h"
#include "tuning/examples.h"

// The defaults themselves: how each parameter follows from the data and from a trial's result.
namespace hornbeam {

// Fewer rows than this must all be validated on.
constexpr int64_t kFewRows = 5000;

// What trials choose between.
struct TreeStyle {
  int32_t depth = 6;
  float column_share = 0.6F;
  int32_t random_thresholds = 4;
};

// What a trial has learnt of one style.
struct Convergence {
  double distance;        // the sum of the steps that bring the best score
  double work_per_round;  // of one model
  double leaves_per_round = 0;
};

// The size of the final ensemble.
struct Schedule {
  int32_t models;
  double step;  // the learning rate, as a share of a Newton step
};

class DefaultParams {
 public:
  // What `settings` name stays as in `given`. Borrows the examples, which stand for `rows` rows.
  DefaultParams(const Examples& examples, int64_t rows, const Params& given,
                std::span<const Setting> settings);

  bool is_given(std::string_view parameter) const { return given_names_.contains(parameter); }

  bool has_many_rows() const { return rows_ > kManyRows; }

  // How many times as cheap a final tree is as one that is grown on all rows.
  double saving_by_thinning() const;

  Params params_for(const TreeStyle& style, double step) const;

  // The same for the final models, which may sample many rows more thinly.
  Params final_params_for(const TreeStyle& style, double step) const;

  // Each parameter that is chosen unless it is given, with its value in `params`.
  std::vector<Setting> chosen_in(const Params& params) const;

  float rate_for(double step) const;

  // A learning rate that the user gave, as a step.
  std::optional<double> given_step() const;

  // In trees of depth 6.
  double budget() const;

  // Chooses how many models to train within `work`, and their step. More models and a smaller step
  // both cost more, and each is taken only as far as it still improves the score.
  Schedule schedule(const Convergence& convergence, double work, std::optional<int32_t> models,
                    std::optional<int32_t> rounds, bool is_blended = false) const;

  // Into how many folds to divide the rows, if each of this many models holds one out.
  int32_t folds_for(int32_t models) const;

  // By how much the objective's hessian overstates the curvature of its loss.
  double curvature() const;

 private:
  bool thins_rows() const {
    return has_many_rows() && !is_given("subsample") && !given_.has_monotone_constraints();
  }
  double thinned_share() const;

  const Examples& examples_;
  int64_t rows_;
  Params given_;
  std::set<std::string, std::less<>> given_names_;
};

// Two significant digits, so that a chosen value reads well and can be typed in again.
float rounded(double value);

// What trials on a sample found, for data that has `growth` times as many rows.
void extrapolate(TreeStyle& style, Convergence& convergence, double growth);

}  // namespace hornbeam
