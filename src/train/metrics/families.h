#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "train/metric.h"

namespace hornbeam {

// A metric's name, taken apart: family[@argument][-].
class MetricName {
 public:
  explicit MetricName(std::string text);

  const std::string& text() const { return text_; }
  const std::string& family() const { return family_; }
  bool has_minus() const { return has_minus_; }

  // Nothing if there is no argument. Throws an InputError if it is not a finite number.
  std::optional<double> argument() const;

 private:
  std::string text_;
  std::string family_;
  std::optional<std::string> argument_;
  bool has_minus_;
};

// A metric that is told its name.
class NamedMetric : public Metric {
 public:
  explicit NamedMetric(std::string name) : name_(std::move(name)) {}
  std::string name() const final { return name_; }
  using Metric::measure;

 protected:
  std::string description() const { return "the metric " + name_; }
  void check_outputs(int32_t outputs, int32_t expected) const;

 private:
  std::string name_;
};

// Each family makes the metric of this name, or returns null if it has none.
std::unique_ptr<Metric> make_pointwise_metric(const MetricName& name, const Params& params);
std::unique_ptr<Metric> make_curve_metric(const MetricName& name, const Params& params);
std::unique_ptr<Metric> make_ranking_metric(const MetricName& name, const Params& params);
std::unique_ptr<Metric> make_survival_metric(const MetricName& name, const Params& params);

// "auc" or "aucpr" as a mean over queries.
std::unique_ptr<NamedMetric> make_area_by_query(const std::string& name);

}  // namespace hornbeam
