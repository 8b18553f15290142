#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "compute/context.h"
#include "data/row_fields.h"
#include "params/params.h"

namespace hornbeam {

class Metric {
 public:
  explicit Metric(std::string name) : name_(std::move(name)) {}
  virtual ~Metric() = default;

  // As XGBoost prints it in evaluation logs.
  const std::string& name() const { return name_; }

  // Collective. The value covers the rows of all ranks, and is the same on any device and for any
  // split of the rows. `predictions` has `outputs` planes, from Objective::prepare_for_metrics.
  // Warns if the value is NaN. Throws an InputError for fields that the metric cannot take. Work on
  // the labels is kept between calls, so fields must be replaced, never changed in place.
  double evaluate(const Context& context, const RowFields& fields, const float* predictions,
                  int32_t outputs);

  // The same without the warning.
  virtual double measure(const Context& context, const RowFields& fields, const float* predictions,
                         int32_t outputs) = 0;

 protected:
  std::string description() const { return "the metric " + name_; }
  void check_outputs(int32_t outputs, int32_t expected) const;

  // Completes "it is NaN because".
  virtual std::string cause_of_nan() const {
    return "no row has any weight, or a prediction or label is outside the metric's domain";
  }

 private:
  std::string name_;
};

// Throws an InputError for an unknown or malformed name.
std::unique_ptr<Metric> make_metric(const std::string& name, const Params& params);

// Whether higher is better, or nothing for a name that is no built-in metric's.
std::optional<bool> is_maximized(std::string_view name);

// Whether the metric depends only on the differences between labels and predictions.
inline bool ignores_origin(std::string_view metric) {
  return metric == "rmse" || metric == "mae" || metric == "mphe" || metric == "quantile" ||
         metric == "expectile";
}

}  // namespace hornbeam
