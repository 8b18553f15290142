#include <bit>

#include "base/caller.h"
#include "compute/array_kernel.h"
#include "train/objectives/families.h"
#include "train/objectives/position_bias.h"
#include "train/rows/fields_cache.h"
#include "train/rows/queries.h"
#include "train/rows/whole_queries.h"

namespace hornbeam {
namespace {

bool draws_pairs(const Params& params) { return params.lambdarank_pair_method == "mean"; }

// The partners that each document draws, or the top positions that pair with all others.
int32_t pair_count(const Params& params) {
  const int64_t count = params.lambdarank_num_pair_per_sample.value_or(
      draws_pairs(params) ? 1 : kDefaultTopPositions);
  return static_cast<int32_t>(lesser<int64_t>(count, INT32_MAX));
}

SwapMetric swap_metric(const Params& params) {
  if (params.objective == kRankNdcg.name) return SwapMetric::kNdcg;
  return params.objective == kRankMap.name ? SwapMetric::kAveragePrecision : SwapMetric::kNone;
}

// What is kept for the slice of queries in hand.
struct RankingScratch {
  static constexpr int64_t kBytesPerRow =
      2 * sizeof(uint32_t) + DocumentPlanes::kPlanes * sizeof(float) + sizeof(PairSums);
  static constexpr int64_t kDrawingBytesPerRow = sizeof(uint64_t) + sizeof(PairSums);

  RankingScratch(const Queries& queries, bool draws)
      : order(queries.scratch<uint32_t>()),
        place_of_row(queries.scratch<uint32_t>()),
        documents(queries.scratch<float>(DocumentPlanes::kPlanes)),
        sums(queries.scratch<PairSums>()),
        handed_entries(queries.scratch<uint64_t>(draws ? 1 : 0)),
        handed_shares(queries.scratch<PairSums>(draws ? 1 : 0)) {}

  Buffer<uint32_t> order;
  Buffer<uint32_t> place_of_row;
  Buffer<float> documents;
  Buffer<PairSums> sums;
  Buffer<uint64_t> handed_entries;
  Buffer<PairSums> handed_shares;
};

class LambdaRank final : public Objective {
 public:
  explicit LambdaRank(const Params& params)
      : Objective(params),
        params_(params),
        metric_(swap_metric(params)),
        pairs_(pair_count(params)),
        propensities_(params.lambdarank_bias_norm) {}

  std::string default_metric() const override {
    return join_text(traits().metric, draws_pairs(params_) ? "" : join_text('@', pairs_));
  }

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
    const float* scores = prepared.whole.collect(context, margins);
    GradientPair* pairs = prepared.whole.gradients_for(out);
    const Queries& queries = prepared.queries;
    const RankingScratch& scratch = prepared.scratch;
    const bool draws = draws_pairs(params_);
    const bool normalizes = params_.lambdarank_normalization;
    const double divisor = queries.mean_weight() * (normalizes && draws ? pairs_ : 1);
    PositionBias bias{};
    if (params_.lambdarank_unbiased) {
      const int64_t positions = draws ? kDefaultTopPositions : pairs_;
      bias = propensities_.upload(context.memory(), lesser(positions, queries.longest()));
    }

    for (const QueryView& slice : queries.slices()) {
      const Ranking ranking = rank_documents(arrays, prepared, slice, scores);
      const SumTopPairs top_pairs{ranking, pairs_, scratch.sums.data()};
      if (draws) {
        sum_drawn_pairs(arrays, prepared, ranking, bias, round);
      } else if (params_.lambdarank_unbiased) {
        arrays.run(SumTopPairsWithBias{top_pairs, bias}, slice.rows);
      } else {
        arrays.run(top_pairs, slice.rows);
      }
      if (params_.lambdarank_unbiased) {
        propensities_.observe(arrays, slice, scratch.place_of_row.data(), scratch.sums.data());
      }
      query_factors_.ensure(context.memory(), slice.count, Residence::kResident);
      arrays.run(WeighQueries{slice, scratch.sums.data(), normalizes && !draws, 1 / divisor,
                              query_factors_.data()},
                 slice.count);
      arrays.run(LambdaGradients{slice, scratch.place_of_row.data(), scratch.sums.data(),
                                 query_factors_.data(), pairs + slice.first_row},
                 slice.rows);
    }
    prepared.whole.hand_back(context, out);
    if (params_.lambdarank_unbiased) propensities_.learn(context.group);
  }

  State state() const override {
    return params_.lambdarank_unbiased ? propensities_.state() : State();
  }
  void restore_state(const State& entries) override { propensities_.restore(entries); }

 private:
  struct Prepared {
    WholeQueries whole;
    Queries queries;
    RankingScratch scratch;
    Buffer<double> ideal_gains;
    Buffer<uint32_t> order_by_label;  // these two only for drawn pairs
    Buffer<LabelSpan> label_spans;
  };

  Relevance relevance(const RowFields& fields, int64_t first_row) const {
    return {fields.labels.data() + first_row,
            metric_ == SwapMetric::kNdcg && params_.ndcg_exp_gain};
  }

  Prepared prepare(const Context& context, const RowFields& given) const {
    const WholeQueries whole(context, given);
    const RowFields& fields = whole.fields();
    const bool draws = draws_pairs(params_);
    const Queries queries(
        context, fields,
        RankingScratch::kBytesPerRow + (draws ? RankingScratch::kDrawingBytesPerRow : 0));
    const Buffer<uint32_t> order_by_label(context.memory(), draws ? fields.rows : 0);
    const Buffer<LabelSpan> label_spans(context.memory(), order_by_label.size());
    const Buffer<double> ideal_gains = queries.ideal_gains(
        context.arrays(), relevance(fields, 0), draws ? INT32_MAX : pairs_, order_by_label.data());
    for (const QueryView& slice : queries.slices()) {
      if (!draws) break;
      const int64_t first = slice.first_row;
      context.arrays().run(
          FindLabelSpans{slice, fields.labels.data() + first, order_by_label.data() + first,
                         label_spans.data() + first},
          slice.rows);
    }
    return {whole,       queries,        RankingScratch(queries, draws),
            ideal_gains, order_by_label, label_spans};
  }

  Ranking rank_documents(Arrays& arrays, const Prepared& prepared, const QueryView& slice,
                         const float* all_margins) const {
    const RankingScratch& scratch = prepared.scratch;
    const float* margins = all_margins + slice.first_row;
    prepared.queries.order_by(arrays, slice, margins, scratch.order.data());
    const Ranking ranking{slice,
                          scratch.order.data(),
                          {scratch.documents.data(), slice.rows},
                          metric_,
                          params_.lambdarank_score_normalization};
    arrays.run(GatherDocuments{ranking, relevance(prepared.whole.fields(), slice.first_row),
                               margins, prepared.ideal_gains.data() + slice.first_query,
                               scratch.place_of_row.data()},
               slice.rows);
    if (metric_ == SwapMetric::kAveragePrecision)
      arrays.run(PricePrecisionSwaps{ranking}, slice.count);
    return ranking;
  }

  // One draw at a time bounds the memory.
  void sum_drawn_pairs(Arrays& arrays, const Prepared& prepared, const Ranking& ranking,
                       PositionBias bias, int32_t round) const {
    const QueryView& slice = ranking.queries;
    const RankingScratch& scratch = prepared.scratch;
    PairSums* sums = scratch.sums.data();
    const HandedShares handed{scratch.handed_entries.data(), scratch.handed_shares.data()};
    // A sort is quicker than one thread walking a query that is longer than this.
    const int64_t longest_walk = arrays.memory().traits().longest_walk;
    const RandomKey key = RandomKey(params_.seed, Draw::kRankingPairs).child(round);
    arrays.memory().fill_zero(sums, slice.rows * sizeof(PairSums));
    for (int32_t draw = 0; draw < pairs_; ++draw) {
      poll_interrupt();
      arrays.run(DrawPairs{ranking, scratch.place_of_row.data(),
                           prepared.order_by_label.data() + slice.first_row,
                           prepared.label_spans.data() + slice.first_row, key.child(draw),
                           prepared.queries.first_global_row(slice), bias, sums, handed},
                 slice.rows);
      if (prepared.queries.longest() <= longest_walk) {
        arrays.run(DeliverSharesInTurn{slice, handed, sums}, slice.count);
      } else {
        const auto place_bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(slice.rows)));
        arrays.sort_pairs(handed.entries, nullptr, slice.rows, {32, 32 + place_bits});
        arrays.run(DeliverSortedShares{{handed.entries, slice.rows}, handed.shares, sums},
                   slice.rows);
      }
    }
  }

  Params params_;
  SwapMetric metric_;
  int32_t pairs_;
  Propensities propensities_;
  FieldsCache<Prepared> prepared_;
  Buffer<float> query_factors_;
};

}  // namespace

std::unique_ptr<Objective> make_ranking_objective(const Params& params) {
  return std::make_unique<LambdaRank>(params);
}

}  // namespace hornbeam
