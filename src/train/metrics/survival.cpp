#include "train/metrics/families.h"
#include "train/rows/field_checks.h"
#include "train/rows/fields_cache.h"
#include "train/rows/risk_sets.h"
#include "train/rows/row_sums.h"
#include "train/rows/time_intervals.h"

namespace hornbeam {
namespace {

// The mean over events. Weights only say which rows take part.
class CoxLogLoss final : public NamedMetric {
 public:
  using NamedMetric::NamedMetric;

 private:
  double measure(const Context& context, const RowFields& fields, const float* predictions,
                 int32_t outputs) override {
    check_outputs(outputs, 1);
    RiskSets& sets = risk_sets_.get(context, fields, [&] {
      check_one_label_column(context, fields, description());
      check_labels(context, fields, finite_values(), description());
      return RiskSets(context, fields);
    });
    const int64_t places = sets.places();
    const float* hazards = gather_plane(context, predictions, fields.rows, gathered_);
    terms_.ensure(context.memory(), 2 * places);
    double* losses = terms_.data();
    double* events = losses + places;
    context.arrays().run(
        CoxLogLosses{sets.sum_hazards(context.arrays(), hazards, false), hazards, losses, events},
        places);
    const Context alone{context.backend, single_process()};
    return sum_over_group(alone, losses, places) / sum_over_group(alone, events, places);
  }

  std::string cause_of_nan() const override {
    return "no row is an event, or a prediction is not a positive hazard";
  }

  FieldsCache<RiskSets> risk_sets_;
  Buffer<float> gathered_;
  Buffer<double> terms_;
};

// With a model, its negative log likelihood; without, the share of times within their intervals.
class MeanOverIntervals final : public NamedMetric {
 public:
  MeanOverIntervals(std::string name, std::optional<FailureTimeModel> model)
      : NamedMetric(std::move(name)), model_(model) {}

 private:
  double measure(const Context& context, const RowFields& fields, const float* margins,
                 int32_t outputs) override {
    check_outputs(outputs, 1);
    const TimeIntervals times = time_intervals_of(fields);
    const double weight = weights_.get(context, fields, [&] {
      check_time_intervals(context, fields, description());
      return sums_.weight(context, fields, times.lower);
    });
    const auto terms = [&](double* out) -> ArrayKernel {
      if (model_) return FailureTimeLogLosses{*model_, margins, times, out};
      return IntervalHits{margins, times, out};
    };
    return sums_.total(context, fields.rows, terms) / weight;
  }

  std::optional<FailureTimeModel> model_;
  RowSums sums_;
  FieldsCache<double> weights_;
};

}  // namespace

std::unique_ptr<Metric> make_survival_metric(const MetricName& name, const Params& params) {
  const std::string& text = name.text();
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
