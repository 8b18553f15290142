// Metrics that score the order within each query, and average over queries.
#include <cmath>

#include "compute/array_kernel.h"
#include "train/metrics/families.h"
#include "train/rows/fields_cache.h"
#include "train/rows/queries.h"

namespace hornbeam {
namespace {

struct Scoring {
  QueryMeasure measure;
  ValueRule labels;
  int64_t cutoff = INT32_MAX;
  double score_without_relevant = 1;
  bool exponential_gain = false;
};

class MeanOverQueries final : public NamedMetric {
 public:
  MeanOverQueries(std::string name, Scoring scoring)
      : NamedMetric(std::move(name)), scoring_(std::move(scoring)) {}

 private:
  struct Prepared {
    Queries queries;
    Buffer<double> ideal_gains;
  };

  Prepared prepare(const Context& context, const RowFields& fields) {
    check_ranking_fields(context, fields, scoring_.labels, description());
    Prepared prepared{Queries(context, fields)};
    if (scoring_.measure == QueryMeasure::kNdcg) {
      prepared.queries.order_by(context.arrays(), fields.labels.data(), order_);
      sum_gains(context, fields, prepared.queries, prepared.ideal_gains);
    }
    return prepared;
  }

  void sum_gains(const Context& context, const RowFields& fields, const Queries& queries,
                 Buffer<double>& sums) const {
    queries.sum_gains(context.arrays(), {fields.labels.data(), scoring_.exponential_gain}, order_,
                      scoring_.cutoff, sums);
  }

  double measure(const Context& context, const RowFields& fields, const float* predictions,
                 int32_t outputs) override {
    check_outputs(outputs, 1);
    auto& [queries, ideal_gains] =
        prepared_.get(context, fields, [&] { return prepare(context, fields); });
    if (any_missing(context, predictions, fields.rows)) return missing_value();
    Arrays& arrays = context.arrays();
    const float* labels = fields.labels.data();
    if (scoring_.measure == QueryMeasure::kRocArea) {
      achieved_.ensure(context.memory(), fields.rows);
      arrays.run(CountConcordantPairs{queries.view(), labels, predictions, achieved_.data()},
                 fields.rows);
    } else {
      queries.order_by(arrays, predictions, order_);
      if (scoring_.measure == QueryMeasure::kNdcg) sum_gains(context, fields, queries, achieved_);
    }

    const int64_t count = queries.count();
    terms_.ensure(context.memory(), 2 * count);
    double* scores = terms_.data();
    double* weights = scores + count;
    arrays.run(ScoreQueries{queries.view(), scoring_.measure, labels, predictions, order_.data(),
                            scoring_.cutoff, scoring_.score_without_relevant, achieved_.data(),
                            ideal_gains.data(), scores, weights},
               count);
    const double total = sum_over_group(context, scores, count);
    return lesser(total / sum_over_group(context, weights, count), 1.0);
  }

  std::string cause_of_nan() const override {
    return "no query has both rows and weight, or a prediction is NaN";
  }

  Scoring scoring_;
  FieldsCache<Prepared> prepared_;
  Buffer<uint32_t> order_;
  Buffer<double> achieved_;
  Buffer<double> terms_;
};

// XGBoost cuts even a name without a number at 32 positions, except for the NDCG that an objective
// with drawn pairs brings along as its default.
int64_t cutoff_of(const MetricName& name, const Params& params) {
  if (const std::optional<double> positions = name.argument()) {
    if (*positions < 1 || *positions != std::floor(*positions)) {
      throw InputError("the metric '", name.text(), "' needs a positive whole number after the @");
    }
    return static_cast<int64_t>(lesser<double>(*positions, INT32_MAX));
  }
  const bool whole_list = name.family() == "ndcg" && params.eval_metric.empty() &&
                          params.lambdarank_pair_method == "mean";
  return whole_list ? INT32_MAX : kDefaultTopPositions;
}

}  // namespace

std::unique_ptr<Metric> make_ranking_metric(const MetricName& name, const Params& params) {
  Scoring scoring{QueryMeasure::kPrecision, zero_or_one()};
  if (name.family() == "ndcg") {
    scoring = {QueryMeasure::kNdcg, relevance_grades(params.ndcg_exp_gain)};
    scoring.exponential_gain = params.ndcg_exp_gain;
  } else if (name.family() == "map") {
    scoring.measure = QueryMeasure::kAveragePrecision;
  } else if (name.family() != "pre") {
    return nullptr;
  }
  scoring.cutoff = cutoff_of(name, params);
  scoring.score_without_relevant = name.has_minus() ? 0 : 1;
  return std::make_unique<MeanOverQueries>(name.text(), std::move(scoring));
}

std::unique_ptr<NamedMetric> make_area_by_query(const std::string& name) {
  return std::make_unique<MeanOverQueries>(
      name, name == "auc" ? Scoring{QueryMeasure::kRocArea, finite_values()}
                          : Scoring{QueryMeasure::kPrecisionArea, zero_or_one()});
}

}  // namespace hornbeam
