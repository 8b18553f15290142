#pragma once

#include "base/random.h"
#include "math/kernel_list.h"
#include "math/losses/pointwise.h"
#include "math/losses/queries.h"

// LambdaRank: a logistic loss on pairs of documents, each weighted by the change in a ranking
// metric that swapping the two would make. Every document sums its own pairs, so each pair is
// computed twice and nothing is shared. A "place" indexes the rows in the order of their scores.
namespace hornbeam {

enum class SwapMetric : uint8_t { kNone, kNdcg, kAveragePrecision };

// By place. Swapping two documents changes the metric by the difference of their gains, times the
// difference of their worths, times the query's unit. A worth belongs to a position, and comes in
// two kinds: for a pair that is now in the right order, and for one in the wrong order.
struct RankedDocuments {
  float* scores;
  float* gains;
  float* worths_in_order;
  float* worths_inverted;
  uint32_t* place_of_row;
  double* query_units;
};

struct GatherDocuments {
  QueryView queries;
  Relevance relevance;
  const float* margins;
  const uint32_t* order;
  RankedDocuments out;

  HB_PORTABLE void operator()(int64_t place) const {
    const uint32_t row = order[place];
    const int64_t position = place - queries.begin(queries.query_of_row[place]);
    out.scores[place] = margins[row];
    out.gains[place] = static_cast<float>(relevance.gain(row));
    out.worths_in_order[place] = static_cast<float>(queries.discounts[position]);
    out.worths_inverted[place] = out.worths_in_order[place];
    out.place_of_row[row] = static_cast<uint32_t>(place);
  }
};

// Runs over queries, and sets their units. For NDCG the worths stay the discounts. For average
// precision, with n relevant documents down to rank r and H the sum of 1 / rank over them, moving a
// relevant document down past others changes the sum of precisions by the difference in n / r - H,
// and moving one up by the difference in (n + 1) / r - H.
struct PriceSwaps {
  static constexpr int64_t kGrain = 128;

  QueryView queries;
  SwapMetric metric;
  const double* ideal_gains;
  RankedDocuments documents;

  HB_PORTABLE void operator()(int64_t query) const {
    double best = metric == SwapMetric::kNdcg ? ideal_gains[query] : 1;
    if (metric == SwapMetric::kAveragePrecision) {
      double relevant = 0;
      double harmonic = 0;
      for (int64_t place = queries.begin(query); place < queries.end(query); ++place) {
        const double inverse_rank = 1 / static_cast<double>(place - queries.begin(query) + 1);
        relevant += documents.gains[place];
        harmonic += documents.gains[place] * inverse_rank;
        documents.worths_in_order[place] = static_cast<float>(relevant * inverse_rank - harmonic);
        documents.worths_inverted[place] =
            static_cast<float>((relevant + 1) * inverse_rank - harmonic);
      }
      best = relevant;
    }
    documents.query_units[query] = best > 0 ? 1 / best : 0;
  }
};

// What a pair gives the first of its documents. All are 0 if the gains are equal.
struct PairTerms {
  float gradient;
  float hessian;
  float lead;    // of the better document's score over the other's
  float weight;  // of the pair's logistic loss
};

// One document, ready to be paired with others of its query.
class PairingDocument {
 public:
  HB_PORTABLE PairingDocument(const QueryView& queries, const RankedDocuments& documents,
                              SwapMetric metric, bool divides_by_gap, int64_t place)
      : query_(queries.query_of_row[place]),
        begin_(queries.begin(query_)),
        size_(static_cast<int32_t>(queries.end(query_) - begin_)),
        position_(static_cast<int32_t>(place - begin_)),
        scores_(documents.scores + begin_),
        gains_(documents.gains + begin_),
        in_order_(documents.worths_in_order + begin_),
        inverted_(documents.worths_inverted + begin_),
        unit_(static_cast<float>(documents.query_units[query_])),
        least_change_(metric == SwapMetric::kNone ? 1.0F : 0.0F),
        most_change_(metric == SwapMetric::kNone ? 1.0F : kLargestFloat),
        gap_share_(divides_by_gap && scores_[0] != scores_[size_ - 1] ? 1.0F : 0.0F) {}

  HB_PORTABLE int64_t begin() const { return begin_; }
  HB_PORTABLE int32_t size() const { return size_; }
  HB_PORTABLE int32_t position() const { return position_; }

  // Free of branches, so that a loop over `other` vectorises.
  HB_PORTABLE PairTerms paired_with(int32_t other) const {
    const float gain_lead = gains_[position_] - gains_[other];
    const float side = gain_lead > 0 ? 1.0F : -1.0F;
    const float lead = side * (scores_[position_] - scores_[other]);
    const float in_order = in_order_[position_] - in_order_[other];
    const float inverted = inverted_[position_] - inverted_[other];
    const float worth = side * static_cast<float>(other - position_) > 0 ? in_order : inverted;
    const float change =
        clamped(portable_abs(gain_lead * unit_ * worth), least_change_, most_change_);
    const float divisor = gap_share_ * (portable_abs(lead) + 0.01F) + (1 - gap_share_);
    const float weight = (gain_lead == 0 ? 0 : change) / divisor;
    const float right = sigmoid(lead);
    return {side * (right - 1) * weight, 2 * greater(right * (1 - right), kLeastHessian) * weight,
            lead, weight};
  }

 private:
  int64_t query_;
  int64_t begin_;
  int32_t size_;
  int32_t position_;
  const float* scores_;
  const float* gains_;
  const float* in_order_;
  const float* inverted_;
  float unit_;
  float least_change_;
  float most_change_;
  float gap_share_;
};

// Sums over a document's pairs.
struct PairSums {
  float gradient;
  float hessian;
  float pull;            // of the gradients' magnitudes
  float loss_as_better;  // the evidence for position bias
  float loss_as_worse;
};

struct Pairing {
  QueryView queries;
  RankedDocuments documents;
  SwapMetric metric;
  bool divides_by_gap;
  int32_t top;  // each of the first `top` positions pairs with every other
  PairSums* sums;

  HB_PORTABLE PairingDocument document(int64_t place) const {
    return {queries, documents, metric, divides_by_gap, place};
  }

  // Those in the top are all others; for the rest they are the top.
  HB_PORTABLE int32_t partners_of(const PairingDocument& self) const {
    return self.position() < top ? self.size() : top;
  }
};

// The usual case. Partners are summed in a fixed number of lanes, which a CPU works on at once. The
// last group may read a buffer's padding, and drops what comes of it.
struct SumTopPairs {
  static constexpr int64_t kGrain = 256;
  static constexpr int32_t kLanes = 8;

  Pairing pairing;

  HB_PORTABLE void operator()(int64_t place) const {
    const PairingDocument self = pairing.document(place);
    const int32_t partners = pairing.partners_of(self);
    float gradients[kLanes] = {};
    float hessians[kLanes] = {};
    float pulls[kLanes] = {};
    for (int32_t first = 0; first < partners; first += kLanes) {
      const int32_t live_lanes = partners - first;
      for (int32_t lane = 0; lane < kLanes; ++lane) {
        const PairTerms terms = self.paired_with(first + lane);
        const uint32_t live = lane < live_lanes ? ~0U : 0U;
        const auto gradient = bits_as<float>(bits_as<uint32_t>(terms.gradient) & live);
        gradients[lane] += gradient;
        hessians[lane] += bits_as<float>(bits_as<uint32_t>(terms.hessian) & live);
        pulls[lane] += portable_abs(gradient);
      }
    }
    PairSums sums{};
    for (int32_t lane = 0; lane < kLanes; ++lane) {
      sums.gradient += gradients[lane];
      sums.hessian += hessians[lane];
      sums.pull += pulls[lane];
    }
    pairing.sums[place] = sums;
  }
};

// Each row draws a partner among the rows of its query that have another label.
struct DrawPartners {
  QueryView queries;
  const float* labels;
  const uint32_t* order_by_label;
  RandomKey key;
  int64_t first_row;   // the global number of this rank's first
  uint32_t* partners;  // a row that has none gets itself
  uint64_t* drawn;     // the same, to be sorted together with...
  uint32_t* drawers;

  HB_PORTABLE void operator()(int64_t row) const {
    const int64_t begin = queries.begin(queries.query_of_row[row]);
    const int64_t end = queries.end(queries.query_of_row[row]);
    const float label = labels[row];
    const int64_t first_equal = first_reaching(
        begin, end, [&](int64_t index) { return labels[order_by_label[index]] <= label; });
    const int64_t equals =
        first_reaching(first_equal, end,
                       [&](int64_t index) { return labels[order_by_label[index]] < label; }) -
        first_equal;
    const int64_t others = end - begin - equals;
    const int64_t pick = begin + ((others * int64_t{key.child(first_row + row).bits()}) >> 32);
    drawers[row] = static_cast<uint32_t>(row);
    partners[row] =
        others == 0 ? drawers[row] : order_by_label[pick < first_equal ? pick : pick + equals];
    drawn[row] = partners[row];
  }
};

// How likely a relevant and an irrelevant document are to be reported as such, by where they stood
// in the query as it was given. Rows past `positions` are taken to have no bias.
struct PositionBias {
  static constexpr float kLeastPropensity = 1e-16F;

  const float* relevant;
  const float* irrelevant;
  int64_t positions;
};

// Adds to the sums one pair at a time: drawn pairs if `partners` is set, otherwise the top pairs.
struct AddPairsWithBias {
  static constexpr int64_t kGrain = 256;

  Pairing pairing;
  PositionBias bias;
  const uint32_t* order;
  const uint32_t* partners;
  const uint64_t* drawn;  // sorted
  const uint32_t* drawers;

  HB_PORTABLE void operator()(int64_t place) const {
    const PairingDocument self = pairing.document(place);
    PairSums sums = pairing.sums[place];
    if (partners == nullptr) {
      for (int32_t other = 0; other < pairing.partners_of(self); ++other) add(self, other, sums);
    } else {
      // Draws stay within a query, so sorting them keeps its range of indices.
      const uint32_t row = order[place];
      const int64_t end = self.begin() + self.size();
      int64_t next =
          first_reaching(self.begin(), end, [&](int64_t at) { return drawn[at] >= row; });
      for (uint32_t other = partners[row];; other = drawers[next++]) {
        add(self, static_cast<int32_t>(pairing.documents.place_of_row[other] - self.begin()), sums);
        if (next == end || drawn[next] != row) break;
      }
    }
    pairing.sums[place] = sums;
  }

  HB_PORTABLE void add(const PairingDocument& self, int32_t other, PairSums& sums) const {
    const float* gains = pairing.documents.gains + self.begin();
    if (gains[self.position()] == gains[other]) return;
    const bool is_better = gains[self.position()] > gains[other];
    const int64_t better =
        order[self.begin() + (is_better ? self.position() : other)] - self.begin();
    const int64_t worse =
        order[self.begin() + (is_better ? other : self.position())] - self.begin();
    const PairTerms terms = self.paired_with(other);
    float propensity = 1;
    if (better < bias.positions && worse < bias.positions) {
      const float relevant = bias.relevant[better];
      const float irrelevant = bias.irrelevant[worse];
      const float of_other = is_better ? irrelevant : relevant;
      if (of_other >= PositionBias::kLeastPropensity) {
        (is_better ? sums.loss_as_better : sums.loss_as_worse) +=
            softplus(terms.lead) * terms.weight / of_other;
      }
      if (lesser(relevant, irrelevant) >= PositionBias::kLeastPropensity) {
        propensity = relevant * irrelevant;
      }
    }
    sums.gradient += terms.gradient / propensity;
    sums.hessian += terms.hessian / propensity;
    sums.pull += portable_abs(terms.gradient) / propensity;
  }
};

// Runs over queries. With `damps`, a query whose pulls add up to L is scaled by log2(1 + L) / L.
struct WeighQueries {
  static constexpr int64_t kGrain = 128;

  QueryView queries;
  const PairSums* sums;
  bool damps;
  double common_factor;
  float* factors;

  HB_PORTABLE void operator()(int64_t query) const {
    double pull = 0;
    if (damps) {
      for (int64_t place = queries.begin(query); place < queries.end(query); ++place) {
        pull += sums[place].pull;
      }
    }
    const double damping = pull > 0 ? portable_log1p(pull) / (kLn2 * pull) : 1;
    factors[query] = static_cast<float>(queries.weight(query) * common_factor * damping);
  }
};

struct LambdaGradients {
  const uint32_t* query_of_row;
  const uint32_t* place_of_row;
  const PairSums* sums;
  const float* query_factors;
  GradientPair* out;

  HB_PORTABLE void operator()(int64_t row) const {
    const PairSums& sum = sums[place_of_row[row]];
    store_weighted(out[row], sum.gradient, sum.hessian, query_factors[query_of_row[row]]);
  }
};

// Runs over queries, and collects the evidence about one position.
struct LossesAtPosition {
  QueryView queries;
  const uint32_t* place_of_row;
  const PairSums* sums;
  int64_t position;
  double* as_better;
  double* as_worse;

  HB_PORTABLE void operator()(int64_t query) const {
    const int64_t row = queries.begin(query) + position;
    const bool counts = row < queries.end(query) && queries.weight(query) > 0;
    as_better[query] = counts ? sums[place_of_row[row]].loss_as_better : 0;
    as_worse[query] = counts ? sums[place_of_row[row]].loss_as_worse : 0;
  }
};

using LambdaRankKernels =
    KernelList<GatherDocuments, PriceSwaps, SumTopPairs, DrawPartners, AddPairsWithBias,
               WeighQueries, LambdaGradients, LossesAtPosition>;

}  // namespace hornbeam
