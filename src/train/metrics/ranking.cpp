// Metrics that score the order within each query, and average over queries.
#include <cmath>

#include "compute/array_kernel.h"
#include "math/exact_sum.h"
#include "train/metrics/families.h"
#include "train/rows/fields_cache.h"
#include "train/rows/queries.h"
#include "train/rows/whole_queries.h"

namespace hornbeam {
namespace {

struct Scoring {
  QueryMeasure measure;
  ValueRule labels;
  int64_t cutoff = INT32_MAX;
  double score_without_relevant = 1;
  bool exponential_gain = false;
};

class MeanOverQueries final : public Metric {
 public:
  MeanOverQueries(std::string name, Scoring scoring)
      : Metric(std::move(name)), scoring_(std::move(scoring)) {}

 private:
  struct Prepared {
    WholeQueries whole;
    Queries queries;
    Buffer<double> ideal_gains;
    double weight;
  };

  bool counts_pairs() const { return scoring_.measure == QueryMeasure::kRocArea; }

  WeighScoredQueries weights_in(const QueryView& slice, const RowFields& fields) const {
    return {slice, scoring_.measure, fields.labels.data() + slice.first_row};
  }

  Prepared prepare(const Context& context, const RowFields& given) const {
    check_ranking_fields(context, given, scoring_.labels, description());
    const WholeQueries whole(context, given);
    const RowFields& fields = whole.fields();
    Prepared prepared{whole, Queries(context, fields, (counts_pairs() ? 2 : 1) * sizeof(uint32_t))};
    if (scoring_.measure == QueryMeasure::kNdcg) {
      prepared.ideal_gains = prepared.queries.ideal_gains(
          context.arrays(), {fields.labels.data(), scoring_.exponential_gain}, scoring_.cutoff);
    }
    ExactSum weight;
    for (const QueryView& slice : prepared.queries.slices()) {
      weight.add(context.arrays().sum(weights_in(slice, fields), slice.count));
    }
    prepared.weight = sum_over_group(context.group, weight).value();
    return prepared;
  }

  double measure(const Context& context, const RowFields& fields, const float* predictions,
                 int32_t outputs) override {
    check_outputs(outputs, 1);
    auto& [whole, queries, ideal_gains, weight] =
        prepared_.get(context, fields, [&] { return prepare(context, fields); });
    Arrays& arrays = context.arrays();
    predictions = whole.collect(context, predictions);
    const Buffer<uint32_t> order = queries.scratch<uint32_t>();
    const Buffer<uint32_t> pairs = queries.scratch<uint32_t>(counts_pairs() ? 1 : 0);
    ExactSum total;
    for (const QueryView& slice : queries.slices()) {
      const WeighScoredQueries weights = weights_in(slice, whole.fields());
      const float* scores = predictions + slice.first_row;
      if (counts_pairs()) {
        arrays.run(CountConcordantPairs{slice, weights.labels, scores, order.data(), pairs.data()},
                   slice.rows);
      } else {
        queries.order_by(arrays, slice, scores, order.data());
      }
      const Relevance relevance{weights.labels, scoring_.exponential_gain};
      const double* ideals = ideal_gains.empty() ? nullptr : ideal_gains.data() + slice.first_query;
      total.add(arrays.sum(ScoreQueries{weights, relevance, scores, order.data(), pairs.data(),
                                        scoring_.cutoff, scoring_.score_without_relevant, ideals},
                           slice.count));
    }
    return lesser(sum_over_group(context.group, total).value() / weight, 1.0);
  }

  std::string cause_of_nan() const override {
    return join_text("no query has both ",
                     scoring_.measure < QueryMeasure::kRocArea ? "rows" : "different labels",
                     " and weight, or a prediction is NaN");
  }

  Scoring scoring_;
  FieldsCache<Prepared> prepared_;
};

// XGBoost cuts even a name without a number at 32 positions, except for the NDCG that an objective
// with drawn pairs brings along as its default.
int64_t cutoff_of(const MetricName& name, const Params& params) {
  if (const std::optional<double> positions = name.argument()) {
    if (*positions < 1 || *positions != std::floor(*positions)) {
      throw InputError("the metric '", name.text, "' needs a positive whole number after the @");
    }
    return static_cast<int64_t>(lesser<double>(*positions, INT32_MAX));
  }
  const bool whole_list = name.family == "ndcg" && params.eval_metric.empty() &&
                          params.lambdarank_pair_method == "mean";
  return whole_list ? INT32_MAX : kDefaultTopPositions;
}

}  // namespace

std::unique_ptr<Metric> make_ranking_metric(const MetricName& name, const Params& params) {
  Scoring scoring{QueryMeasure::kPrecision, zero_or_one()};
  if (name.family == "ndcg") {
    scoring = {QueryMeasure::kNdcg, relevance_grades(params.ndcg_exp_gain)};
    scoring.exponential_gain = params.ndcg_exp_gain;
  } else if (name.family == "map") {
    scoring.measure = QueryMeasure::kAveragePrecision;
  } else if (name.family != "pre") {
    return nullptr;
  }
  scoring.cutoff = cutoff_of(name, params);
  scoring.score_without_relevant = name.has_minus ? 0 : 1;
  return std::make_unique<MeanOverQueries>(name.text, std::move(scoring));
}

std::unique_ptr<Metric> make_area_by_query(const std::string& name) {
  return std::make_unique<MeanOverQueries>(
      name, name == "auc" ? Scoring{QueryMeasure::kRocArea, finite_values()}
                          : Scoring{QueryMeasure::kPrecisionArea, zero_or_one()});
}

}  // namespace hornbeam
