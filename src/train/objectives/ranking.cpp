#include "base/caller.h"
#include "compute/array_kernel.h"
#include "train/objectives/families.h"
#include "train/objectives/linked_objective.h"
#include "train/objectives/position_bias.h"
#include "train/rows/fields_cache.h"
#include "train/rows/queries.h"

namespace hornbeam {
namespace {

bool draws_pairs(const Params& params) { return params.lambdarank_pair_method == "mean"; }

// The partners that each document draws, or the top positions that pair with all others.
int32_t pair_count(const Params& params) {
  const int64_t count = params.lambdarank_num_pair_per_sample.value_or(
      draws_pairs(params) ? 1 : kDefaultTopPositions);
  return static_cast<int32_t>(lesser<int64_t>(count, INT32_MAX));
}

std::string metric_for(const Params& params, SwapMetric metric) {
  const std::string family = metric == SwapMetric::kAveragePrecision ? "map" : "ndcg";
  return draws_pairs(params) ? family : join_text(family, '@', pair_count(params));
}

class LambdaRank final : public LinkedObjective {
 public:
  LambdaRank(const Params& params, SwapMetric metric)
      : LinkedObjective(params, metric_for(params, metric), Link::kIdentity),
        params_(params),
        metric_(metric),
        pairs_(pair_count(params)),
        propensities_(params.lambdarank_bias_norm) {}

  void check(const Context& context, const RowFields& fields) const override {
    ValueRule labels = finite_values();
    if (metric_ == SwapMetric::kNdcg) labels = relevance_grades(params_.ndcg_exp_gain);
    if (metric_ == SwapMetric::kAveragePrecision) labels = zero_or_one();
    check_ranking_fields(context, fields, labels, name());
  }

  // Only differences between scores matter.
  std::vector<float> estimate_base_score(const Context& /*context*/,
                                         const RowFields& /*fields*/) override {
    return {0};
  }

  void gradients(const Context& context, const RowFields& fields, const float* margins,
                 int32_t round, GradientPair* out) override {
    Arrays& arrays = context.arrays();
    Prepared& prepared = prepared_.get(context, fields, [&] { return prepare(context, fields); });
    const Queries& queries = prepared.queries;
    const Pairing pairing = rank_documents(arrays, fields, prepared, margins);
    sum_pairs(context, fields, prepared, pairing, round);
    if (params_.lambdarank_unbiased) {
      propensities_.learn(context, queries, place_of_row_.data(), sums_.data());
    }

    const bool normalizes = params_.lambdarank_normalization;
    const double divisor =
        queries.mean_weight() * (normalizes && draws_pairs(params_) ? pairs_ : 1);
    query_factors_.ensure(context.memory(), queries.count());
    arrays.run(WeighQueries{queries.view(), sums_.data(), normalizes && !draws_pairs(params_),
                            1 / divisor, query_factors_.data()},
               queries.count());
    arrays.run(LambdaGradients{queries.view().query_of_row, place_of_row_.data(), sums_.data(),
                               query_factors_.data(), out},
               fields.rows);
  }

  State state() const override {
    return params_.lambdarank_unbiased ? propensities_.state() : State();
  }
  void restore_state(const State& entries) override { propensities_.restore(entries); }

 private:
  struct Prepared {
    Queries queries;
    Buffer<uint32_t> order_by_label;
    Buffer<double> ideal_gains;
  };

  Relevance relevance(const RowFields& fields) const {
    return {fields.labels.data(), metric_ == SwapMetric::kNdcg && params_.ndcg_exp_gain};
  }

  Prepared prepare(const Context& context, const RowFields& fields) const {
    Prepared prepared{Queries(context, fields)};
    prepared.queries.order_by(context.arrays(), fields.labels.data(), prepared.order_by_label);
    prepared.queries.sum_gains(context.arrays(), relevance(fields), prepared.order_by_label,
                               draws_pairs(params_) ? INT32_MAX : pairs_, prepared.ideal_gains);
    return prepared;
  }

  Pairing rank_documents(Arrays& arrays, const RowFields& fields, Prepared& prepared,
                         const float* margins) {
    const int64_t rows = fields.rows;
    Queries& queries = prepared.queries;
    queries.order_by(arrays, margins, order_);
    by_place_.ensure(arrays.memory(), 4 * rows);
    place_of_row_.ensure(arrays.memory(), rows);
    query_units_.ensure(arrays.memory(), queries.count());
    sums_.ensure(arrays.memory(), rows);
    float* planes = by_place_.data();
    const RankedDocuments documents{planes,
                                    planes + rows,
                                    planes + 2 * rows,
                                    planes + 3 * rows,
                                    place_of_row_.data(),
                                    query_units_.data()};
    arrays.run(
        GatherDocuments{queries.view(), relevance(fields), margins, order_.data(), documents},
        rows);
    arrays.run(PriceSwaps{queries.view(), metric_, prepared.ideal_gains.data(), documents},
               queries.count());
    return {queries.view(), documents,   metric_, params_.lambdarank_score_normalization,
            pairs_,         sums_.data()};
  }

  void sum_pairs(const Context& context, const RowFields& fields, const Prepared& prepared,
                 const Pairing& pairing, int32_t round) {
    Arrays& arrays = context.arrays();
    const int64_t rows = fields.rows;
    if (!draws_pairs(params_) && !params_.lambdarank_unbiased) {
      arrays.run(SumTopPairs{pairing}, rows);
      return;
    }
    PositionBias bias{};
    if (params_.lambdarank_unbiased) {
      const int64_t positions = draws_pairs(params_) ? kDefaultTopPositions : pairs_;
      bias = propensities_.upload(context.memory(), lesser(positions, prepared.queries.longest()));
    }
    context.memory().fill_zero(sums_.data(), sums_.bytes());
    if (!draws_pairs(params_)) {
      arrays.run(AddPairsWithBias{pairing, bias, order_.data()}, rows);
      return;
    }

    // Sorting the draws tells each document who drew it. One draw at a time bounds the memory.
    partners_.ensure(context.memory(), rows);
    drawn_.ensure(context.memory(), rows);
    drawers_.ensure(context.memory(), rows);
    const RandomKey key = RandomKey(params_.seed, Draw::kRankingPairs).child(round);
    const int64_t first_row = context.group.sum_before(rows);
    for (int32_t draw = 0; draw < pairs_; ++draw) {
      poll_interrupt();
      arrays.run(DrawPartners{pairing.queries, fields.labels.data(), prepared.order_by_label.data(),
                              key.child(draw), first_row, partners_.data(), drawn_.data(),
                              drawers_.data()},
                 rows);
      arrays.sort_pairs(drawn_.data(), drawers_.data(), rows);
      arrays.run(AddPairsWithBias{pairing, bias, order_.data(), partners_.data(), drawn_.data(),
                                  drawers_.data()},
                 rows);
    }
  }

  Params params_;
  SwapMetric metric_;
  int32_t pairs_;
  Propensities propensities_;
  FieldsCache<Prepared> prepared_;

  Buffer<uint32_t> order_;
  Buffer<uint32_t> place_of_row_;
  Buffer<float> by_place_;
  Buffer<double> query_units_;
  Buffer<float> query_factors_;
  Buffer<PairSums> sums_;
  Buffer<uint32_t> partners_;
  Buffer<uint64_t> drawn_;
  Buffer<uint32_t> drawers_;
};

}  // namespace

std::unique_ptr<Objective> make_ranking_objective(const Params& params) {
  const auto make = [&](SwapMetric metric) { return std::make_unique<LambdaRank>(params, metric); };
  if (params.objective == "rank:ndcg") return make(SwapMetric::kNdcg);
  if (params.objective == "rank:map") return make(SwapMetric::kAveragePrecision);
  if (params.objective == "rank:pairwise") return make(SwapMetric::kNone);
  return nullptr;
}

}  // namespace hornbeam
