#include "train/metric.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/caller.h"
#include "base/number_text.h"
#include "train/metrics/families.h"

namespace hornbeam {
namespace {

struct MetricFamily {
  std::string_view name;
  bool maximized = false;
  std::string_view endings{};
};

constexpr MetricFamily kMetricFamilies[] = {{"rmse"},
                                            {"rmsle"},
                                            {"mae"},
                                            {"mape"},
                                            {"mphe"},
                                            {"quantile"},
                                            {"expectile"},
                                            {"logloss"},
                                            {"error", false, "[@t]"},
                                            {"mlogloss"},
                                            {"merror"},
                                            {"auc", true},
                                            {"aucpr", true},
                                            {"ams", true, "@r"},
                                            {"ndcg", true, "[@k][-]"},
                                            {"map", true, "[@k][-]"},
                                            {"pre", true, "[@k]"},
                                            {"poisson-nloglik"},
                                            {"gamma-nloglik"},
                                            {"gamma-deviance"},
                                            {"tweedie-nloglik", false, "@p"},
                                            {"cox-nloglik"},
                                            {"aft-nloglik"},
                                            {"interval-regression-accuracy", true}};

}  // namespace

MetricName::MetricName(std::string whole) : text(std::move(whole)), has_minus(text.ends_with('-')) {
  family = text.substr(0, std::min(text.find('@'), text.size() - (has_minus ? 1 : 0)));
}

std::optional<double> MetricName::argument() const {
  if (text.find('@') == std::string::npos) return std::nullopt;
  std::string_view rest = std::string_view(text).substr(family.size() + 1);
  if (has_minus) rest.remove_suffix(1);
  const std::optional<double> value = parse_exactly<double>(rest);
  if (value && std::isfinite(*value)) return value;
  throw InputError("the metric '", text, "' needs a number after the @");
}

void Metric::check_outputs(int32_t outputs, int32_t expected) const {
  if (outputs == expected) return;
  throw InputError(description(), " takes ", expected, " prediction", expected == 1 ? "" : "s",
                   " per row here, but the model makes ", outputs,
                   expected == 1 ? "; for several classes use mlogloss, merror or auc" : "");
}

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
  std::string choices;
  for (const MetricFamily& family : kMetricFamilies) {
    choices += join_text(choices.empty() ? "" : ", ", family.name, family.endings);
  }
  throw InputError("unknown eval_metric '", name, "'; choose from ", choices);
}

std::optional<bool> is_maximized(std::string_view name) {
  const MetricName parts{std::string(name)};
  const auto* family = std::ranges::find(kMetricFamilies, parts.family, &MetricFamily::name);
  if (family == std::end(kMetricFamilies)) return std::nullopt;
  return family->maximized;
}

}  // namespace hornbeam
