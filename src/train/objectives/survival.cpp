#include <utility>

#include "train/objectives/families.h"
#include "train/rows/field_checks.h"
#include "train/rows/fields_cache.h"
#include "train/rows/risk_sets.h"
#include "train/rows/row_sums.h"
#include "train/rows/time_intervals.h"

namespace hornbeam {
namespace {

class Cox final : public Objective {
 public:
  using Objective::Objective;

  void check(const Context& context, const RowFields& fields) const override {
    check_one_label_column(context, fields, name());
    Objective::check(context, fields);
  }

  std::vector<float> estimate_base_score(const Context& context, const RowFields& fields) override {
    return newton_step(context, fields, {0});
  }

  void gradients(const Context& context, const RowFields& fields, const float* margins,
                 int32_t /*round*/, GradientPair* out) override {
    Arrays& arrays = context.arrays();
    RiskSets& sets = risk_sets_.get(context, fields, [&] { return RiskSets(context, fields); });
    const int64_t places = sets.places();
    const RiskSetView risks = sets.sum_hazards(context, margins, true);

    inverses_.ensure(context.memory(), 2 * places);
    double* inverses = inverses_.data();
    double* squared_inverses = inverses + places;
    arrays.run(InvertRiskSets{risks, inverses, squared_inverses}, places);
    running_sums(arrays, inverses, places);
    running_sums(arrays, squared_inverses, places);

    // The rows of weight 0 get whatever lies past the last place, until they are weighed.
    by_place_.ensure(context.memory(), sets.rows());
    arrays.run(CoxGradients{risks, inverses, squared_inverses, by_place_.data()}, places);
    sets.return_to_rows(arrays, fields, by_place_.data(), out);
  }

 private:
  FieldsCache<RiskSets> risk_sets_;
  Buffer<double> inverses_;
  Buffer<GradientPair> by_place_;
};

class AcceleratedFailureTime final : public Objective {
 public:
  explicit AcceleratedFailureTime(const Params& params)
      : Objective(params), model_(failure_time_model(params)) {}

  void check(const Context& context, const RowFields& fields) const override {
    check_time_intervals(context, fields, name());
  }

  // Newton's steps from a typical bound. They may have no end, as when every row is censored.
  std::vector<float> estimate_base_score(const Context& context, const RowFields& fields) override {
    constexpr int kMostSteps = 16;
    const double weight = total_weight(context, fields);
    const double logs = sum_over_group(context, LogBounds{time_intervals_of(fields)}, fields.rows);
    std::vector<float> margin{weight > 0 ? static_cast<float>(logs / weight) : 0};
    for (int step = 1;; ++step) {
      std::vector<float> time = newton_step(context, fields, margin);
      const float before = std::exchange(margin, to_margin(time))[0];
      if (step == kMostSteps || portable_abs(margin[0] - before) < 1e-3F) return time;
    }
  }

  void gradients(const Context& context, const RowFields& fields, const float* margins,
                 int32_t /*round*/, GradientPair* out) override {
    context.arrays().run(FailureTimeGradients{model_, margins, time_intervals_of(fields), out},
                         fields.rows);
  }

 private:
  FailureTimeModel model_;
};

}  // namespace

std::unique_ptr<Objective> make_survival_objective(const Params& params) {
  if (params.traits().task == Task::kCox) return std::make_unique<Cox>(params);
  return std::make_unique<AcceleratedFailureTime>(params);
}

}  // namespace hornbeam
