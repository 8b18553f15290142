#include "train/metric.h"

#include <cmath>
#include <limits>

#include "base/caller.h"
#include "train/metrics/families.h"

namespace hornbeam {

double Metric::evaluate(const Context& context, const RowFields& fields, const float* predictions,
                        int32_t outputs) {
  const double value = measure(context, fields, predictions, outputs);
  if (!std::isnan(value)) return value;
  warn(join_text("the metric ", name(), " is NaN because ", cause_of_nan()));
  return std::numeric_limits<double>::quiet_NaN();  // devices differ in the other bits of theirs
}

std::unique_ptr<Metric> make_metric(const std::string& name, const Params& params) {
  const MetricName parts(name);
  for (const auto make :
       {make_pointwise_metric, make_curve_metric, make_ranking_metric, make_survival_metric}) {
    if (auto metric = make(parts, params)) return metric;
  }
  throw InputError(
      "unknown eval_metric '", name,
      "'; choose from rmse, rmsle, mae, mape, mphe, quantile, expectile, logloss, error[@t], "
      "mlogloss, merror, auc, aucpr, ams@r, ndcg[@k][-], map[@k][-], pre[@k], poisson-nloglik, "
      "gamma-nloglik, gamma-deviance, tweedie-nloglik@p, cox-nloglik, aft-nloglik and "
      "interval-regression-accuracy");
}

}  // namespace hornbeam
