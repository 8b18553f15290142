#include "train/metrics/families.h"
#include "train/rows/field_checks.h"
#include "train/rows/fields_cache.h"
#include "train/rows/risk_sets.h"
#include "train/rows/row_sums.h"
#include "train/rows/time_intervals.h"

namespace hornbeam {
namespace {

// The mean over events. Weights only say which rows take part.
class CoxLogLoss final : public Metric {
 public:
  using Metric::Metric;

 private:
  double measure(const Context& context, const RowFields& fields, const float* predictions,
                 int32_t outputs) override {
    check_outputs(outputs, 1);
    RiskSets& sets = risk_sets_.get(context, fields, [&] {
      check_one_label_column(context, fields, description());
      check_labels(context, fields, finite_values(), description());
      return RiskSets(context, fields);
    });
    const RiskSetView risks = sets.sum_hazards(context, predictions, false);
    return context.arrays().sum(CoxLogLosses{risks}, sets.places()).value() /
           context.arrays().sum(CountEvents{risks}, sets.places()).value();
  }

  std::string cause_of_nan() const override {
    return "no row is an event, or a prediction is not a positive hazard";
  }

  FieldsCache<RiskSets> risk_sets_;
};

// With a model, its negative log likelihood; without, the share of times within their intervals.
class MeanOverIntervals final : public Metric {
 public:
  MeanOverIntervals(std::string name, std::optional<FailureTimeModel> model)
      : Metric(std::move(name)), model_(model) {}

 private:
  double measure(const Context& context, const RowFields& fields, const float* margins,
                 int32_t outputs) override {
    check_outputs(outputs, 1);
    const TimeIntervals times = time_intervals_of(fields);
    const double weight = weights_.get(context, fields, [&] {
      check_time_intervals(context, fields, description());
      return total_weight(context, fields);
    });
    const TermKernel terms = model_ ? TermKernel(FailureTimeLogLosses{*model_, margins, times})
                                    : TermKernel(IntervalHits{margins, times});
    return sum_over_group(context, terms, fields.rows) / weight;
  }

  std::optional<FailureTimeModel> model_;
  FieldsCache<double> weights_;
};

}  // namespace

std::unique_ptr<Metric> make_survival_metric(const MetricName& name, const Params& params) {
  const std::string& text = name.text;
  if (text == "cox-nloglik") return std::make_unique<CoxLogLoss>(text);
  if (text == "aft-nloglik") {
    return std::make_unique<MeanOverIntervals>(text, failure_time_model(params));
  }
  if (text == "interval-regression-accuracy") {
    return std::make_unique<MeanOverIntervals>(text, std::nullopt);
  }
  return nullptr;
}

}  // namespace hornbeam
