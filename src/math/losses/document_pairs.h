#pragma once

#include "math/losses/pointwise.h"

// LambdaRank's formula: a logistic loss on a pair of documents, weighted by the change in a ranking
// metric that swapping the two would make.
namespace hornbeam {

enum class SwapMetric : uint8_t { kNone, kNdcg, kAveragePrecision };

// Swapping two documents changes the metric by the difference of their gains, times the difference
// of their worths. A worth belongs to a position. For average precision it comes in two kinds: for
// a pair that is now in the right order, and for one in the wrong order.
struct RankedDocument {
  float score;
  float strength;  // the exponential of the score, measured from the middle of its query's
  float gain;
  float worth;
  float inverted_worth;
  int32_t position;
};

// What the pairs of one query have in common.
struct PairScale {
  // A wider gap in scores counts as this one, which keeps both chances above kLeastHessian.
  static constexpr float kWidestGap = 36;

  float middle;
  bool has_strengths;  // whether no gap is wider
  float gap_share;  // a pair's weight is divided by gap_share * its gap in scores + least_divisor
  float least_divisor;

  HB_PORTABLE static PairScale of(float highest, float lowest, bool divides_by_gap) {
    const bool divides = divides_by_gap && highest != lowest;
    return {lowest + (highest - lowest) / 2, highest - lowest <= kWidestGap, divides ? 1.0F : 0.0F,
            divides ? 0.01F : 1.0F};
  }
};

// All but the lead are 0 if the gains are equal.
struct PairTerms {
  float gradient;  // for the first document; the second gets the opposite
  float hessian;   // for either
  float lead;      // of the better document's score over the other's
  float weight;    // of the pair's logistic loss
};

// Free of branches, so that loops vectorise.
template <SwapMetric kMetric, bool kHasStrengths>
struct PairFormula {
  PairScale scale;

  // Positive if the first is the better.
  HB_PORTABLE static float change(const RankedDocument& first, const RankedDocument& second) {
    const float gain_lead = first.gain - second.gain;
    const float in_order = first.worth - second.worth;
    if constexpr (kMetric == SwapMetric::kNone) {
      return (gain_lead > 0 ? 1.0F : 0.0F) - (gain_lead < 0 ? 1.0F : 0.0F);
    } else if constexpr (kMetric == SwapMetric::kNdcg) {
      return gain_lead * portable_abs(in_order);
    } else {
      const float inverted = first.inverted_worth - second.inverted_worth;
      const auto places_ahead = static_cast<float>(second.position - first.position);
      return gain_lead * portable_abs(gain_lead * places_ahead > 0 ? in_order : inverted);
    }
  }

  // A document wins with the chance of its share in the pair's strength.
  HB_PORTABLE PairTerms operator()(const RankedDocument& first,
                                   const RankedDocument& second) const {
    const float score_lead = first.score - second.score;
    float gap = portable_abs(score_lead);
    float of_first = first.strength;
    float of_second = second.strength;
    if constexpr (!kHasStrengths) {
      gap = lesser(gap, 1e30F);
      const float of_weaker = portable_exp(-lesser(gap, +PairScale::kWidestGap));
      of_first = score_lead < 0 ? of_weaker : 1;
      of_second = score_lead < 0 ? 1 : of_weaker;
    }
    const float signed_change = change(first, second);
    const bool first_is_better = signed_change > 0;
    const float divisor = gap * scale.gap_share + scale.least_divisor;
    const float inverse = 1 / ((of_first + of_second) * divisor);
    const float first_wins = of_first * inverse;  // both chances are over the divisor
    const float second_wins = of_second * inverse;
    const float push = (first_is_better ? second_wins : first_wins) * signed_change;
    return {-push, 2 * divisor * first_wins * second_wins * portable_abs(signed_change),
            first_is_better ? score_lead : -score_lead, portable_abs(signed_change) / divisor};
  }
};

// Calls use(the formula that suits).
template <class Use>
HB_PORTABLE void with_pair_formula(SwapMetric metric, PairScale scale, const Use& use) {
  if (metric == SwapMetric::kNone) {
    scale.has_strengths ? use(PairFormula<SwapMetric::kNone, true>{scale})
                        : use(PairFormula<SwapMetric::kNone, false>{scale});
  } else if (metric == SwapMetric::kNdcg) {
    scale.has_strengths ? use(PairFormula<SwapMetric::kNdcg, true>{scale})
                        : use(PairFormula<SwapMetric::kNdcg, false>{scale});
  } else {
    scale.has_strengths ? use(PairFormula<SwapMetric::kAveragePrecision, true>{scale})
                        : use(PairFormula<SwapMetric::kAveragePrecision, false>{scale});
  }
}

// Sums over a document's pairs.
struct PairSums {
  float gradient;
  float hessian;
  float pull;            // of the gradients' magnitudes
  float loss_as_better;  // the evidence for position bias
  float loss_as_worse;

  HB_PORTABLE void add(const PairSums& other) {
    gradient += other.gradient;
    hessian += other.hessian;
    pull += other.pull;
    loss_as_better += other.loss_as_better;
    loss_as_worse += other.loss_as_worse;
  }
};

// How likely a relevant and an irrelevant document are to be reported as such, by where they stood
// in the query as it was given. Rows past `positions` are taken to have no bias.
struct PositionBias {
  static constexpr float kLeastPropensity = 1e-16F;

  const float* relevant;
  const float* irrelevant;
  int64_t positions;

  // What a pair gives the document that stood at `own`, which is its first.
  HB_PORTABLE PairSums share_of(const PairTerms& terms, bool is_better, int64_t own,
                                int64_t other) const {
    PairSums sums{terms.gradient, terms.hessian, portable_abs(terms.gradient), 0, 0};
    if (own >= positions || other >= positions || terms.weight == 0) return sums;
    const float of_better = relevant[is_better ? own : other];
    const float of_worse = irrelevant[is_better ? other : own];
    const float of_other = is_better ? of_worse : of_better;
    if (of_other >= kLeastPropensity) {
      const float loss = softplus(terms.lead) * terms.weight / of_other;
      sums.loss_as_better = is_better ? loss : 0;
      sums.loss_as_worse = is_better ? 0 : loss;
    }
    if (lesser(of_better, of_worse) >= kLeastPropensity) {
      sums.gradient /= of_better * of_worse;
      sums.hessian /= of_better * of_worse;
      sums.pull /= of_better * of_worse;
    }
    return sums;
  }
};

}  // namespace hornbeam
