// Objectives with one output per label column, each a function of one margin and one label.
#include <cmath>

#include "train/objectives/families.h"
#include "train/objectives/linked_objective.h"
#include "train/rows/field_checks.h"
#include "train/rows/fields_cache.h"
#include "train/rows/row_sums.h"

namespace hornbeam {
namespace {

enum class Intercept : uint8_t { kMean, kMeanOfLog1p, kNewtonStep };

struct Recipe {
  std::string metric;
  Link link;
  ValueRule labels;
  Intercept intercept;
  float positive_weight = 1;  // the mean does not allow for it, so it forces the Newton step
};

// Where hessians depend on the unit of the label, `lambda` and `min_child_weight` could outweigh
// all rows. These factors on both derivatives undo that. They take the means of the labels and of
// their squares.

// The largest labels have the smallest hessians, and get about 1.
double unit_factor(SquaredLogLoss /*loss*/, double mean, double mean_square) {
  return greater(mean_square + 2 * mean + 1, 1.0);
}

// Labels count as multiples of a typical positive one, if that is below 1. Counts stay as they are,
// since rare events are rightly weak evidence.
double unit_factor(TweedieLoss loss, double mean, double mean_square) {
  return mean_square < mean ? portable_pow(mean / mean_square, 2.0 - loss.power) : 1;
}

double unit_factor(PoissonLoss /*loss*/, double mean, double mean_square) {
  return unit_factor(TweedieLoss{1}, mean, mean_square);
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
    std::vector<float> scores(label_columns_of(context, fields));
    if (recipe_.intercept != Intercept::kMeanOfLog1p) return newton_step(context, fields, scores);
    for (int32_t column = 0; float& score : scores) {
      score =
          static_cast<float>(portable_expm1(label_mean(context, fields, LabelLog1p{}, column++)));
    }
    return scores;
  }

  void gradients(const Context& context, const RowFields& fields, const float* margins,
                 int32_t /*round*/, GradientPair* out) override {
    const std::vector<float> factors = unit_factors(context, fields);
    for (int32_t column = 0; column < fields.label_columns; ++column) {
      const int64_t plane = column * fields.rows;
      const float* labels = label_plane(fields, column);
      context.arrays().run(PointwiseGradients<Loss>{loss_,
                                                    margins + plane,
                                                    labels,
                                                    {fields.weights.data(), labels},
                                                    out + plane,
                                                    factors[column] * recipe_.positive_weight,
                                                    factors[column]},
                           fields.rows);
    }
  }

 private:
  // For each label column. Collective.
  std::vector<float> unit_factors(const Context& context, const RowFields& fields) {
    if constexpr (requires { unit_factor(loss_, 0.0, 0.0); }) {
      return unit_factors_.get(context, fields, [&] {
        constexpr double kLargestFactor = 1e30;
        std::vector<float> factors(label_columns_of(context, fields));
        for (int32_t column = 0; column < std::ssize(factors); ++column) {
          const double mean = label_mean(context, fields, LabelItself{}, column);
          const double square = label_mean(context, fields, LabelSquared{}, column);
          factors[column] =
              static_cast<float>(lesser(unit_factor(loss_, mean, square), kLargestFactor));
        }
        return factors;
      });
    } else {
      return std::vector<float>(fields.label_columns, 1);
    }
  }

  Loss loss_;
  Recipe recipe_;
  FieldsCache<std::vector<float>> unit_factors_;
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
    return make(SquaredLogLoss{}, {"rmsle", kIdentity, finite_above(-1), kMeanOfLog1p});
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
