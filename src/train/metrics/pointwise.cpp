// Metrics that are a weighted mean of one term per prediction.
#include <functional>

#include "train/metrics/families.h"
#include "train/rows/field_checks.h"
#include "train/rows/fields_cache.h"
#include "train/rows/row_sums.h"

namespace hornbeam {
namespace {

// The weighted sum of a term over the predictions and labels of one plane.
using PlaneSum =
    std::function<double(const Context&, const RowFields&, const float*, const float*)>;

template <class Term>
PlaneSum plane_sum(Term term) {
  return [term](const Context& context, const RowFields& fields, const float* predictions,
                const float* labels) {
    return weighted_sum(context, fields, term, predictions, labels);
  };
}

// Each term takes the next planes of predictions, one for each label column.
class MeanOverPlanes final : public Metric {
 public:
  MeanOverPlanes(std::string name, std::vector<PlaneSum> terms, bool takes_root)
      : Metric(std::move(name)), terms_(std::move(terms)), takes_root_(takes_root) {}

 private:
  struct LabelSummary {
    double weight;
    int32_t columns;
  };

  double measure(const Context& context, const RowFields& fields, const float* predictions,
                 int32_t outputs) override {
    const auto [weight, columns] = labels_.get(context, fields, [&] {
      check_weights_are_per_row(context, fields, description());
      check_labels(context, fields, finite_values(), description());
      return LabelSummary{total_weight(context, fields), label_columns_of(context, fields)};
    });
    if (weight == 0) return missing_value();
    check_outputs(outputs, columns * static_cast<int32_t>(terms_.size()));
    double total = 0;
    for (int32_t output = 0; output < outputs; ++output) {
      total += terms_[output / columns](context, fields, predictions + output * fields.rows,
                                        label_plane(fields, output % columns));
    }
    const double mean = total / (weight * outputs);
    return takes_root_ ? portable_sqrt(mean) : mean;
  }

  std::vector<PlaneSum> terms_;
  bool takes_root_;
  FieldsCache<LabelSummary> labels_;
};

class NormalLikelihood final : public Metric {
 public:
  using Metric::Metric;

 private:
  double measure(const Context& context, const RowFields& fields, const float* predictions,
                 int32_t outputs) override {
    check_outputs(outputs, 2);
    const double weight = weights_.get(context, fields, [&] {
      check_one_label_column(context, fields, description());
      check_weights_are_per_row(context, fields, description());
      check_labels(context, fields, finite_values(), description());
      return total_weight(context, fields);
    });
    const NormalRows rows{predictions, predictions + fields.rows, fields.labels.data(),
                          weights_of(fields)};
    return sum_over_group(context, NormalLogLoss{rows}, fields.rows) / weight;
  }

  FieldsCache<double> weights_;
};

class MeanOverClasses final : public Metric {
 public:
  using Metric::Metric;

 private:
  double measure(const Context& context, const RowFields& fields, const float* predictions,
                 int32_t outputs) override {
    if (outputs < 2) {
      throw InputError(description(),
                       " needs a prediction per class; with one use logloss or error");
    }
    if (outputs != classes_) weights_ = {};
    classes_ = outputs;
    const float* labels = fields.labels.data();
    const double weight = weights_.get(context, fields, [&] {
      check_one_label_column(context, fields, description());
      check_weights_are_per_row(context, fields, description());
      check_labels(context, fields, class_numbers(outputs), description());
      return total_weight(context, fields);
    });
    const ClassPlanes planes{predictions, fields.rows, outputs};
    picked_.ensure(context.memory(), fields.rows);
    if (name() == "mlogloss") {
      context.arrays().run(PickProbabilityOfLabel{planes, labels, picked_.data()}, fields.rows);
      return weighted_sum(context, fields, ClassLogLoss{}, picked_.data(), labels) / weight;
    }
    context.arrays().run(PickClass{planes, picked_.data()}, fields.rows);
    return weighted_sum(context, fields, ClassMistake{}, picked_.data(), labels) / weight;
  }

  int32_t classes_ = 0;
  Buffer<float> picked_;
  FieldsCache<double> weights_;
};

template <class Term>
std::unique_ptr<Metric> mean_of(const std::string& name, Term term, bool takes_root = false) {
  return std::make_unique<MeanOverPlanes>(name, std::vector{plane_sum(term)}, takes_root);
}

template <class Term>
std::unique_ptr<Metric> mean_over_levels(const std::string& name,
                                         const std::vector<float>& levels) {
  std::vector<PlaneSum> terms;
  for (const float level : checked_levels(levels, name + "_alpha", "the metric " + name)) {
    terms.push_back(plane_sum(Term{level}));
  }
  return std::make_unique<MeanOverPlanes>(name, std::move(terms), false);
}

std::unique_ptr<Metric> make_with_argument(const MetricName& name, const Params& params) {
  if (name.has_minus) return nullptr;
  if (name.family == "error") {
    const float even = params.traits().predicts_log_odds() ? 0 : 0.5F;
    const auto threshold = static_cast<float>(name.argument().value_or(even));
    return mean_of(threshold == even ? "error" : join_text("error@", threshold),
                   BinaryMistake{threshold});
  }
  if (name.family == "tweedie-nloglik") {
    const auto power = static_cast<float>(name.argument().value_or(0));
    if (power < 1 || power >= 2) {
      throw InputError("the metric '", name.text,
                       "' needs a power from 1 to below 2, as in tweedie-nloglik@1.5");
    }
    const std::string text = join_text("tweedie-nloglik@", power);
    return power == 1 ? mean_of(text, PoissonLogLoss{}) : mean_of(text, TweedieLogLoss{power});
  }
  return nullptr;
}

}  // namespace

std::unique_ptr<Metric> make_pointwise_metric(const MetricName& name, const Params& params) {
  const std::string& text = name.text;
  if (text == "rmse") return mean_of(text, SquaredError{}, true);
  if (text == "rmsle") return mean_of(text, SquaredLogError{}, true);
  if (text == "mae") return mean_of(text, AbsoluteError{});
  if (text == "mape") return mean_of(text, RelativeError{});
  if (text == "logloss" && params.traits().predicts_log_odds())
    return mean_of(text, LogLossOfMargin{});
  if (text == "logloss") return mean_of(text, BinaryLogLoss{});
  if (text == "poisson-nloglik") return mean_of(text, PoissonLogLoss{});
  if (text == "gamma-nloglik") return mean_of(text, GammaLogLoss{});
  if (text == "gamma-deviance") return mean_of(text, GammaDeviance{});
  if (text == "quantile") return mean_over_levels<PinballError>(text, params.quantile_alpha);
  if (text == "expectile") return mean_over_levels<ExpectileError>(text, params.expectile_alpha);
  if (text == "mlogloss" || text == "merror") return std::make_unique<MeanOverClasses>(text);
  if (text == "normal-nloglik") return std::make_unique<NormalLikelihood>(text);
  if (text == "mphe") return mean_of(text, PseudoHuberError{params.huber_slope});
  return make_with_argument(name, params);
}

}  // namespace hornbeam
