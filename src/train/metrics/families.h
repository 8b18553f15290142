#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "train/metric.h"

namespace hornbeam {

// A metric's name, taken apart: family[@argument][-].
struct MetricName {
  explicit MetricName(std::string whole);

  // Nothing if there is no argument. Throws an InputError if it is not a finite number.
  std::optional<double> argument() const;

  std::string text;
  std::string family;
  bool has_minus;
};

// Each family makes the metric of this name, or returns null if it has none.
std::unique_ptr<Metric> make_pointwise_metric(const MetricName& name, const Params& params);
std::unique_ptr<Metric> make_curve_metric(const MetricName& name, const Params& params);
std::unique_ptr<Metric> make_ranking_metric(const MetricName& name, const Params& params);
std::unique_ptr<Metric> make_survival_metric(const MetricName& name, const Params& params);

// "auc" or "aucpr" as a mean over queries.
std::unique_ptr<Metric> make_area_by_query(const std::string& name);

}  // namespace hornbeam
