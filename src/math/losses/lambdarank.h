#pragma once

#include "base/random.h"
#include "math/kernel_list.h"
#include "math/losses/document_pairs.h"
#include "math/losses/queries.h"
#include "math/objective_traits.h"

// LambdaRank's kernels. Unless they say otherwise they run over places, which index the rows in the
// order of their scores. Each document adds up its own pairs in a fixed order.
namespace hornbeam {

constexpr ObjectiveTraits ranking_traits(std::string_view name, std::string_view metric) {
  return {name, Task::kRanking, Link::kIdentity, metric, "lambdarank_param"};
}
inline constexpr ObjectiveTraits kRankNdcg = ranking_traits("rank:ndcg", "ndcg");
inline constexpr ObjectiveTraits kRankMap = ranking_traits("rank:map", "map");
inline constexpr ObjectiveTraits kRankPairwise = ranking_traits("rank:pairwise", "ndcg");

// A plane for each member of a RankedDocument.
struct DocumentPlanes {
  static constexpr int64_t kPlanes = 5;

  float* values;
  int64_t stride;

  HB_PORTABLE float& score(int64_t at) const { return values[at]; }
  HB_PORTABLE float& strength(int64_t at) const { return values[stride + at]; }
  HB_PORTABLE float& gain(int64_t at) const { return values[2 * stride + at]; }
  HB_PORTABLE float& worth(int64_t at) const { return values[3 * stride + at]; }
  HB_PORTABLE float& inverted_worth(int64_t at) const { return values[4 * stride + at]; }

  HB_PORTABLE DocumentPlanes from(int64_t first) const { return {values + first, stride}; }

  HB_PORTABLE RankedDocument operator[](int32_t at) const {
    return {score(at), strength(at), gain(at), worth(at), inverted_worth(at), at};
  }
};

struct Ranking {
  QueryView queries;
  const uint32_t* order;
  DocumentPlanes documents;
  SwapMetric metric;
  bool divides_by_gap;

  template <class Use>
  HB_PORTABLE void with_formula(const QueryRun& run, const Use& use) const {
    const float highest = documents.score(run.begin);
    const float lowest = documents.score(run.begin + run.size - 1);
    with_pair_formula(metric, PairScale::of(highest, lowest, divides_by_gap), use);
  }
};

// For NDCG a gain is a share of the query's ideal, and a worth is a discount.
struct GatherDocuments {
  static constexpr int64_t kGrain = 4096;

  Ranking ranking;
  Relevance relevance;
  const float* margins;
  const double* ideal_gains;
  uint32_t* place_of_row;

  template <int32_t kLanes>
  HB_PORTABLE void over(int64_t begin, int64_t end) const {
    constexpr int32_t kRun = kLanes == 1 ? 1 : INT32_MAX;
    const DocumentPlanes out = ranking.documents;
    ranking.queries.for_each_run<kRun>(begin, end, 0, [&](const QueryRun& run) {
      const uint32_t* rows = ranking.order + run.begin;
      const float middle =
          PairScale::of(margins[rows[0]], margins[rows[run.size - 1]], false).middle;
      const double best = ranking.metric == SwapMetric::kNdcg ? ideal_gains[run.query] : 1;
      const double unit = best > 0 ? 1 / best : 0;
      for (int32_t position = run.position; position < run.position + run.count; ++position) {
        const int64_t place = run.begin + position;
        out.score(place) = margins[rows[position]];
        out.strength(place) = out.score(place) - middle;
        out.gain(place) = static_cast<float>(relevance.gain(rows[position]) * unit);
        out.worth(place) = static_cast<float>(ranking.queries.discounts[position]);
        place_of_row[rows[position]] = static_cast<uint32_t>(place);
      }
    });
    for (int64_t place = begin; place < end; ++place) {
      out.strength(place) = portable_exp(out.strength(place));
    }
  }
};

// Runs over queries, and sets the worths for average precision. With n relevant documents down to
// rank r and H the sum of 1 / rank over them, moving a relevant document down past others changes
// the sum of precisions by the difference in n / r - H, and moving one up by the difference in
// (n + 1) / r - H.
struct PricePrecisionSwaps {
  static constexpr int64_t kGrain = 64;

  Ranking ranking;

  HB_PORTABLE void operator()(int64_t query) const {
    const DocumentPlanes documents = ranking.documents.from(ranking.queries.begin(query));
    const int64_t size = ranking.queries.size(query);
    int64_t all_relevant = 0;
    for (int64_t at = 0; at < size; ++at) all_relevant += documents.gain(at) > 0 ? 1 : 0;
    const double unit = 1 / static_cast<double>(greater<int64_t>(all_relevant, 1));
    double relevant = 0;
    double harmonic = 0;
    for (int64_t at = 0; at < size; ++at) {
      const double per_rank = unit / static_cast<double>(at + 1);
      relevant += documents.gain(at);
      harmonic += documents.gain(at) * per_rank;
      documents.worth(at) = static_cast<float>(relevant * per_rank - harmonic);
      documents.inverted_worth(at) = static_cast<float>((relevant + 1) * per_rank - harmonic);
    }
  }
};

// Each of the first `top` positions pairs with every other, so the rest pair with the top.
struct SumTopPairs {
  static constexpr int64_t kGrain = 1024;

  Ranking ranking;
  int32_t top;
  PairSums* sums;

  template <int32_t kLanes>
  HB_PORTABLE void over(int64_t begin, int64_t end) const {
    ranking.queries.for_each_run<kLanes>(begin, end, top, [&](const QueryRun& run) {
      ranking.with_formula(run, [&](auto formula) { this->sum_run<kLanes>(run, formula); });
    });
  }

  template <int32_t kLanes, class Formula>
  HB_PORTABLE void sum_run(const QueryRun run, const Formula formula) const {
    const DocumentPlanes documents = ranking.documents.from(run.begin);
    const int32_t partners = run.position < top ? run.size : top;
    float gradients[kLanes] = {};
    float hessians[kLanes] = {};
    float pulls[kLanes] = {};
    for (int32_t other = 0; other < partners; ++other) {
      const RankedDocument partner = documents[other];
      HB_LANE_LOOP
      for (int32_t lane = 0; lane < kLanes; ++lane) {
        const PairTerms terms = formula(documents[run.position + lane], partner);
        gradients[lane] += terms.gradient;
        hessians[lane] += terms.hessian;
        pulls[lane] += portable_abs(terms.gradient);
      }
    }
    for (int32_t lane = 0; lane < run.count; ++lane) {
      sums[run.begin + run.position + lane] = {gradients[lane], hessians[lane], pulls[lane], 0, 0};
    }
  }
};

// The same pairs, one at a time.
struct SumTopPairsWithBias {
  static constexpr int64_t kGrain = 256;

  SumTopPairs pairs;
  PositionBias bias;

  HB_PORTABLE void operator()(int64_t place) const {
    const Ranking& ranking = pairs.ranking;
    ranking.queries.for_each_run<1>(place, place + 1, 0, [&](const QueryRun& run) {
      const DocumentPlanes documents = ranking.documents.from(run.begin);
      const uint32_t* rows = ranking.order + run.begin;
      const RankedDocument self = documents[run.position];
      const int32_t partners = run.position < pairs.top ? run.size : pairs.top;
      PairSums sums{};
      ranking.with_formula(run, [&](auto formula) {
        for (int32_t other = 0; other < partners; ++other) {
          const RankedDocument partner = documents[other];
          if (partner.gain == self.gain) continue;
          sums.add(bias.share_of(formula(self, partner), self.gain > partner.gain,
                                 rows[run.position] - run.begin, rows[other] - run.begin));
        }
      });
      pairs.sums[place] = sums;
    });
  }
};

// Where a row's label stands in its query's order by label.
struct LabelSpan {
  int32_t first;
  int32_t count;
};

// Runs over rows.
struct FindLabelSpans {
  static constexpr int64_t kGrain = 2048;

  QueryView queries;
  const float* labels;
  const uint32_t* order_by_label;
  LabelSpan* out;

  HB_PORTABLE void operator()(int64_t row) const {
    const int64_t begin = queries.begin(queries.query_of(row));
    const int64_t end = queries.end(queries.query_of(row));
    const float label = labels[row];
    const int64_t first =
        first_reaching(begin, end, [&](int64_t at) { return labels[order_by_label[at]] <= label; });
    const int64_t after =
        first_reaching(first, end, [&](int64_t at) { return labels[order_by_label[at]] < label; });
    out[row] = {static_cast<int32_t>(first - begin), static_cast<int32_t>(after - first)};
  }
};

// What each document's drawn pair gives its partner, on the way there.
struct HandedShares {
  uint64_t* entries;  // the partner's place, and the drawer's
  PairSums* shares;   // by the drawer's place
};

// Each document draws a partner among those of its query that have another label, or else itself.
struct DrawPairs {
  static constexpr int64_t kGrain = 2048;

  Ranking ranking;
  const uint32_t* place_of_row;
  const uint32_t* order_by_label;
  const LabelSpan* label_spans;
  RandomKey key;
  int64_t first_global_row;
  PositionBias bias;
  PairSums* sums;
  HandedShares handed;

  template <int32_t kLanes>
  HB_PORTABLE void over(int64_t begin, int64_t end) const {
    ranking.queries.for_each_run<kLanes>(begin, end, 0, [&](const QueryRun& run) {
      const DocumentPlanes documents = ranking.documents.from(run.begin);
      int32_t partners[kLanes] = {};
      for (int32_t lane = 0; lane < run.count; ++lane)
        partners[lane] = draw(run, run.position + lane);
      PairTerms terms[kLanes];
      ranking.with_formula(run, [&](auto formula) {
        HB_LANE_LOOP
        for (int32_t lane = 0; lane < kLanes; ++lane) {
          // Member by member, or the loop would not vectorise.
          const PairTerms pair = formula(documents[run.position + lane], documents[partners[lane]]);
          terms[lane].gradient = pair.gradient;
          terms[lane].hessian = pair.hessian;
          terms[lane].lead = pair.lead;
          terms[lane].weight = pair.weight;
        }
      });
      for (int32_t lane = 0; lane < run.count; ++lane) {
        share(run.begin, run.begin + run.position + lane, run.begin + partners[lane], terms[lane]);
      }
    });
  }

  // Takes and returns a position.
  HB_PORTABLE int32_t draw(const QueryRun& run, int32_t position) const {
    const uint32_t row = ranking.order[run.begin + position];
    const LabelSpan equals = label_spans[row];
    const int64_t others = run.size - equals.count;
    if (others == 0) return position;
    int64_t pick = (others * int64_t{key.child(first_global_row + row).bits()}) >> 32;
    pick += equals.count & -static_cast<int32_t>(pick >= equals.first);
    return static_cast<int32_t>(place_of_row[order_by_label[run.begin + pick]] - run.begin);
  }

  HB_PORTABLE void share(int64_t begin, int64_t place, int64_t partner, PairTerms terms) const {
    handed.entries[place] =
        make_entry(static_cast<uint32_t>(partner), static_cast<uint32_t>(place));
    if (bias.positions == 0) {
      sums[place].add({terms.gradient, terms.hessian, 0, 0, 0});
      handed.shares[place] = {-terms.gradient, terms.hessian, 0, 0, 0};
      return;
    }
    const bool is_better = ranking.documents.gain(place) > ranking.documents.gain(partner);
    const int64_t own = ranking.order[place] - begin;
    const int64_t other = ranking.order[partner] - begin;
    sums[place].add(bias.share_of(terms, is_better, own, other));
    terms.gradient = -terms.gradient;
    handed.shares[place] = bias.share_of(terms, !is_better, other, own);
  }
};

// Runs over queries.
struct DeliverSharesInTurn {
  static constexpr int64_t kGrain = 64;

  QueryView queries;
  HandedShares handed;
  PairSums* sums;

  HB_PORTABLE void operator()(int64_t query) const {
    const int64_t end = queries.end(query);
    for (int64_t place = queries.begin(query); place < end; ++place) {
      sums[key_of(handed.entries[place])].add(handed.shares[place]);
    }
  }
};

// Adds them in the same order, and in parallel within a query. Runs over the sorted entries.
struct DeliverSortedShares {
  SortedView sorted;
  const PairSums* shares;
  PairSums* sums;

  HB_PORTABLE void operator()(int64_t index) const {
    const uint32_t place = sorted.key(index);
    if (index > 0 && sorted.key(index - 1) == place) return;
    PairSums sum = sums[place];
    for (; index < sorted.count && sorted.key(index) == place; ++index) {
      sum.add(shares[load_of(sorted.entries[index])]);
    }
    sums[place] = sum;
  }
};

// Runs over queries. With `damps`, a query whose pulls add up to L is scaled by log2(1 + L) / L.
struct WeighQueries {
  static constexpr int64_t kGrain = 64;

  QueryView queries;
  const PairSums* sums;
  bool damps;
  double common_factor;
  float* factors;

  HB_PORTABLE void operator()(int64_t query) const {
    double pull = 0;
    const int64_t end = damps ? queries.end(query) : 0;
    for (int64_t place = queries.begin(query); place < end; ++place) pull += sums[place].pull;
    const double damping = pull > 0 ? portable_log1p(pull) / (kLn2 * pull) : 1;
    factors[query] = static_cast<float>(queries.weight(query) * common_factor * damping);
  }
};

// Runs over rows.
struct LambdaGradients {
  QueryView queries;
  const uint32_t* place_of_row;
  const PairSums* sums;
  const float* query_factors;
  GradientPair* out;

  HB_PORTABLE void operator()(int64_t row) const {
    const PairSums& sum = sums[place_of_row[row]];
    store_weighted(out[row], sum.gradient, sum.hessian, query_factors[queries.query_of(row)]);
  }
};

// Runs over queries, and gives the evidence about one position.
struct LossesAtPosition {
  QueryView queries;
  const uint32_t* place_of_row;
  const PairSums* sums;
  int64_t position;
  bool as_better;

  HB_PORTABLE double operator()(int64_t query) const {
    if (position >= queries.size(query) || queries.weight(query) == 0) return 0;
    const PairSums& sum = sums[place_of_row[queries.begin(query) + position]];
    return as_better ? sum.loss_as_better : sum.loss_as_worse;
  }
};

using LambdaRankKernels =
    KernelList<GatherDocuments, PricePrecisionSwaps, SumTopPairs, SumTopPairsWithBias,
               FindLabelSpans, DrawPairs, DeliverSharesInTurn, DeliverSortedShares, WeighQueries,
               LambdaGradients>;
using LambdaRankTerms = KernelList<LossesAtPosition>;

}  // namespace hornbeam
