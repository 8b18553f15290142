// Objectives with one output per label column, each a function of one margin and one label.
#include "params/declarations.h"
#include "train/objectives/families.h"
#include "train/rows/field_checks.h"
#include "train/rows/fields_cache.h"
#include "train/rows/row_sums.h"

namespace hornbeam {
namespace {

template <class Loss>
class Pointwise final : public Objective {
 public:
  explicit Pointwise(const Params& params)
      : Objective(params),
        positive_weight_(objective_reads(params, "scale_pos_weight") ? params.scale_pos_weight
                                                                     : 1) {
    if constexpr (requires { Loss::from(params); }) loss_ = Loss::from(params);
  }

  std::string default_metric() const override {
    if constexpr (requires { loss_.metric_argument(); }) {
      return join_text(traits().metric, '@', loss_.metric_argument());
    }
    return Objective::default_metric();
  }

  int32_t outputs(int32_t label_columns) const override { return greater(label_columns, 1); }

  std::vector<float> estimate_base_score(const Context& context, const RowFields& fields) override {
    const Intercept intercept = traits().intercept;
    // The mean does not allow for the weight of positive rows.
    if (intercept == Intercept::kMean && positive_weight_ == 1) return label_means(context, fields);
    std::vector<float> scores(label_columns_of(context, fields));
    if (intercept != Intercept::kMeanOfLog1p) return newton_step(context, fields, scores);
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
                                                    factors[column] * positive_weight_,
                                                    factors[column]},
                           fields.rows);
    }
  }

 private:
  // For each label column. Collective.
  std::vector<float> unit_factors(const Context& context, const RowFields& fields) {
    if constexpr (requires { loss_.unit_factor(0.0, 0.0); }) {
      return unit_factors_.get(context, fields, [&] {
        constexpr double kLargestFactor = 1e30;
        std::vector<float> factors(label_columns_of(context, fields));
        for (int32_t column = 0; column < std::ssize(factors); ++column) {
          const double mean = label_mean(context, fields, LabelItself{}, column);
          const double square = label_mean(context, fields, LabelSquared{}, column);
          factors[column] =
              static_cast<float>(lesser(loss_.unit_factor(mean, square), kLargestFactor));
        }
        return factors;
      });
    } else {
      return std::vector<float>(fields.label_columns, 1);
    }
  }

  Loss loss_{};
  float positive_weight_;
  FieldsCache<std::vector<float>> unit_factors_;
};

template <class Loss, class... Others>
std::unique_ptr<Objective> make_among(KernelList<Loss, Others...> /*losses*/,
                                      const Params& params) {
  for (const ObjectiveTraits& traits : Loss::kObjectives) {
    if (traits.name == params.objective) return std::make_unique<Pointwise<Loss>>(params);
  }
  if constexpr (sizeof...(Others) > 0) return make_among(KernelList<Others...>(), params);
  return nullptr;
}

}  // namespace

std::unique_ptr<Objective> make_pointwise_objective(const Params& params) {
  return make_among(PointwiseLosses(), params);
}

}  // namespace hornbeam
