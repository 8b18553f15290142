// Metrics over all thresholds: the areas under the ROC and precision-recall curves, and AMS.
#include "train/metrics/families.h"
#include "train/rows/curve.h"
#include "train/rows/field_checks.h"
#include "train/rows/fields_cache.h"
#include "train/rows/row_sums.h"

namespace hornbeam {
namespace {

// The fields of all ranks, and how many of their rows have weight.
struct CurveRows {
  RowShare share;
  RowFields all;
  int64_t places;

  // Collective.
  CurveRows(const Context& context, const RowFields& fields)
      : share(context.group, fields.rows, fields.runs),
        all(gather_fields(context, share, fields)),
        places(count_weighted(context.arrays(), all)) {}

  // Collective. Goes down `predictions`, which are one plane of this rank's rows.
  Curve trace(const Context& context, const float* predictions, int32_t label_column,
              PositiveRule rule) const {
    Buffer<float> gathered;
    return {context.arrays(),
            all,
            places,
            gather_plane(context, share, predictions, gathered),
            Curve::Order::kDescending,
            label_plane(all, label_column),
            rule};
  }
};

// A mean over label columns, or over classes scored one against the rest. As in XGBoost, the ROC
// area weighs classes by their share and the precision area does not.
class AreaUnderCurve final : public Metric {
 public:
  AreaUnderCurve(const std::string& name, CurveMeasure kind)
      : Metric(name), kind_(kind), by_query_(make_area_by_query(name)) {}

 private:
  double measure(const Context& context, const RowFields& fields, const float* predictions,
                 int32_t outputs) override {
    if (has_queries(context, fields)) {
      return by_query_->measure(context, fields, predictions, outputs);
    }
    const int32_t columns = label_columns_of(context, fields);
    const bool by_class = columns == 1 && outputs > 1;
    if (!by_class) check_outputs(outputs, columns);
    if (outputs != outputs_) gathered_ = {};
    outputs_ = outputs;
    const CurveRows& rows = gathered_.get(context, fields, [&] {
      check_labels(context, fields, by_class ? class_numbers(outputs) : probabilities(),
                   description());
      return CurveRows(context, fields);
    });

    double total = 0;
    double weight = 0;
    for (int32_t output = 0; output < outputs; ++output) {
      const PositiveRule rule{by_class ? PositiveRule::kLabelEquals : PositiveRule::kLabelIsShare,
                              static_cast<float>(output)};
      const Curve curve =
          rows.trace(context, predictions + output * fields.rows, by_class ? 0 : output, rule);
      const CurvePoint end = curve.after(rows.places);
      if (!(end.positives > 0 && end.negatives > 0)) return missing_value();
      const double area = curve.measure(kind_, rows.places).value();
      const double whole = end.positives * (kind_ == CurveMeasure::kRocArea ? end.negatives : 1);
      const double share = by_class && kind_ == CurveMeasure::kRocArea ? end.positives : 1;
      total += share * lesser(area / whole, 1.0);
      weight += share;
    }
    return total / weight;
  }

  std::string cause_of_nan() const override {
    return "the data lacks positive or negative rows (for some class), or a prediction is NaN";
  }

  CurveMeasure kind_;
  std::unique_ptr<Metric> by_query_;
  int32_t outputs_ = 0;
  FieldsCache<CurveRows> gathered_;
};

// At the threshold that selects `ratio` of the rows; at the best one if that is none or all.
class MedianSignificance final : public Metric {
 public:
  explicit MedianSignificance(float ratio) : Metric(join_text("ams@", ratio)), ratio_(ratio) {}

 private:
  double measure(const Context& context, const RowFields& fields, const float* predictions,
                 int32_t outputs) override {
    check_outputs(outputs, 1);
    const CurveRows& rows = gathered_.get(context, fields, [&] {
      check_one_label_column(context, fields, description());
      check_weights_are_per_row(context, fields, description());
      check_labels(context, fields, finite_values(), description());
      return CurveRows(context, fields);
    });
    const Curve curve = rows.trace(context, predictions, 0, {PositiveRule::kLabelExceeds, 0.5F});
    const int64_t places = rows.places;
    if (places == 0 || is_missing(curve.key_at(0))) return missing_value();
    const auto selected = static_cast<int64_t>(ratio_ * static_cast<float>(places));
    if (selected > 0 && selected < places)
      return median_significance(curve.expected_after(selected));
    return curve.measure(CurveMeasure::kSignificance, places - 1).largest();
  }

  float ratio_;
  FieldsCache<CurveRows> gathered_;
};

}  // namespace

std::unique_ptr<Metric> make_curve_metric(const MetricName& name, const Params& /*params*/) {
  if (name.text == "auc") return std::make_unique<AreaUnderCurve>("auc", CurveMeasure::kRocArea);
  if (name.text == "aucpr") {
    return std::make_unique<AreaUnderCurve>("aucpr", CurveMeasure::kPrecisionArea);
  }
  if (name.family != "ams" || name.has_minus) return nullptr;
  const double ratio = name.argument().value_or(-1);
  if (ratio < 0 || ratio > 1) {
    throw InputError("the metric '", name.text, "' needs a share from 0 to 1, as in ams@0.15");
  }
  return std::make_unique<MedianSignificance>(static_cast<float>(ratio));
}

}  // namespace hornbeam
