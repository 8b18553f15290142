// Objectives with one output per label column, each a function of one margin and one label.
#include <cmath>

#include "base/caller.h"
#include "train/objectives/families.h"
#include "train/objectives/linked_objective.h"
#include "train/rows/field_checks.h"
#include "train/rows/row_sums.h"

namespace hornbeam {
namespace {

enum class Intercept : uint8_t { kMean, kNewtonStep };

struct Recipe {
  std::string metric;
  Link link;
  ValueRule labels;
  Intercept intercept;
  float positive_weight = 1;  // the mean does not allow for it, so it forces the Newton step
};

// The pseudo-Huber hessian falls with the cube of the residual, so labels that are large next to
// the slope send the Newton step far past all of them.
void warn_of_overshoot(const Context& context, const RowFields& fields,
                       const std::vector<float>& scores) {
  for (int32_t column = 0; const float score : scores) {
    const float tenth = portable_abs(score) / 10;
    const int64_t larger =
        context.arrays().find_outside(label_plane(fields, column++), fields.rows, {-tenth, tenth});
    if (context.group.max_of(larger) >= 0 || score == 0) continue;
    warn(join_text("the estimated base_score, ", score,
                   ", is far beyond every label; raise huber_slope or set base_score"));
  }
}

template <class Loss>
class Pointwise final : public LinkedObjective {
 public:
  Pointwise(const Params& params, Loss loss, Recipe recipe)
      : LinkedObjective(params, recipe.metric, recipe.link),
        loss_(loss),
        recipe_(std::move(recipe)) {}

  int32_t outputs(int32_t label_columns) const override { return greater(label_columns, 1); }

  void check(const Context& context, const RowFields& fields) const override {
    check_weights_are_per_row(context, fields, name());
    check_labels(context, fields, recipe_.labels, name());
  }

  std::vector<float> estimate_base_score(const Context& context, const RowFields& fields) override {
    if (recipe_.intercept == Intercept::kMean && recipe_.positive_weight == 1) {
      return label_means(context, fields);
    }
    const std::vector<float> scores =
        newton_step(context, fields, std::vector<float>(label_columns_of(context, fields)));
    if constexpr (std::is_same_v<Loss, PseudoHuberLoss>) warn_of_overshoot(context, fields, scores);
    return scores;
  }

  void gradients(const Context& context, const RowFields& fields, const float* margins,
                 int32_t /*round*/, GradientPair* out) override {
    for (int32_t column = 0; column < fields.label_columns; ++column) {
      const int64_t plane = column * fields.rows;
      const float* labels = label_plane(fields, column);
      context.arrays().run(PointwiseGradients<Loss>{loss_,
                                                    margins + plane,
                                                    labels,
                                                    {fields.weights.data(), labels},
                                                    out + plane,
                                                    recipe_.positive_weight},
                           fields.rows);
    }
  }

 private:
  Loss loss_;
  Recipe recipe_;
};

ValueRule finite_above(float bound) {
  return {{std::nextafter(bound, kLargestFloat), kLargestFloat},
          join_text("finite and above ", bound)};
}

}  // namespace

std::unique_ptr<Objective> make_pointwise_objective(const Params& params) {
  using enum Intercept;
  using enum Link;
  const auto make = [&]<class Loss>(Loss loss, Recipe recipe) {
    return std::make_unique<Pointwise<Loss>>(params, loss, std::move(recipe));
  };
  const std::string& name = params.objective;
  const float positive_weight = params.scale_pos_weight;

  if (name == "reg:squarederror") {
    return make(SquaredLoss{}, {"rmse", kIdentity, finite_values(), kMean, positive_weight});
  }
  if (name == "binary:logistic" || name == "reg:logistic" || name == "binary:logitraw") {
    return make(LogisticLoss{}, {name == "reg:logistic" ? "rmse" : "logloss",
                                 name == "binary:logitraw" ? kIdentity : kLogit, probabilities(),
                                 kMean, positive_weight});
  }
  if (name == "binary:hinge")
    return make(HingeLoss{}, {"error", kSign, finite_values(), kNewtonStep});
  if (name == "reg:squaredlogerror") {
    return make(SquaredLogLoss{}, {"rmsle", kIdentity, finite_above(-1), kNewtonStep});
  }
  if (name == "reg:pseudohubererror") {
    return make(PseudoHuberLoss{params.huber_slope},
                {"mphe", kIdentity, finite_values(), kNewtonStep});
  }
  if (name == "count:poisson") {
    return make(PoissonLoss{portable_exp(params.delta_step_limit())},
                {"poisson-nloglik", kLog, not_negative_values(), kMean});
  }
  if (name == "reg:gamma") {
    return make(GammaLoss{}, {"gamma-deviance", kLog, finite_above(0), kMean, positive_weight});
  }
  if (name == "reg:tweedie") {
    const float power = params.tweedie_variance_power;
    return make(TweedieLoss{power},
                {join_text("tweedie-nloglik@", power), kLog, not_negative_values(), kMean});
  }
  return nullptr;
}

}  // namespace hornbeam
