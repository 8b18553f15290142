#pragma once

#include "math/elementary.h"
#include "math/kernel_list.h"
#include "math/losses/curves.h"
#include "math/losses/sorted.h"

// Ordering the documents of each query, and scoring that order. An order lists rows; a query keeps
// its range of indices in it, and a document's position counts from the start of that range.
namespace hornbeam {

// Neighbouring indices that belong to one query.
struct QueryRun {
  int64_t query;
  int64_t begin;     // of the query
  int32_t size;      // of the query
  int32_t position;  // of the run's first index
  int32_t count;
};

// Consecutive queries. Kernels number them, and their rows, from 0.
struct QueryView {
  const int64_t* starts;
  const uint32_t* query_of_row;
  const float* weights;     // null, or one per query
  const double* discounts;  // by position
  int64_t first_query;
  int64_t count;
  int64_t first_row;
  int64_t rows;

  HB_PORTABLE int64_t begin(int64_t query) const { return starts[first_query + query] - first_row; }
  HB_PORTABLE int64_t end(int64_t query) const { return begin(query + 1); }
  HB_PORTABLE int64_t size(int64_t query) const { return end(query) - begin(query); }
  HB_PORTABLE int64_t query_of(int64_t row) const {
    return query_of_row[first_row + row] - first_query;
  }

  // An empty query weighs nothing.
  HB_PORTABLE float weight(int64_t query) const {
    if (size(query) == 0) return 0;
    return weights != nullptr ? weights[first_query + query] : 1;
  }

  // Cuts a range of indices into runs of at most kLanes. No run crosses the position `fence`.
  template <int32_t kLanes, class Visit>
  HB_PORTABLE void for_each_run(int64_t from, int64_t to, int32_t fence, const Visit& visit) const {
    while (from < to) {
      const int64_t query = query_of(from);
      QueryRun run{query, begin(query), static_cast<int32_t>(size(query))};
      run.position = static_cast<int32_t>(from - run.begin);
      const int32_t stop = run.position < fence ? lesser(fence, run.size) : run.size;
      run.count =
          static_cast<int32_t>(lesser<int64_t>(lesser(kLanes, stop - run.position), to - from));
      visit(run);
      from += kLanes == 1 ? 1 : run.count;
    }
  }
};

struct FindQueryOfRow {
  const int64_t* starts;
  int64_t queries;
  uint32_t* out;

  template <int32_t kLanes>
  HB_PORTABLE void over(int64_t begin, int64_t end) const {
    int64_t query = first_reaching(0, queries, [&](int64_t at) { return starts[at + 1] > begin; });
    for (int64_t row = begin; row < end; ++row) {
      while (starts[query + 1] <= row) ++query;
      out[row] = static_cast<uint32_t>(query);
    }
  }
};

struct FillDiscounts {
  double* out;

  HB_PORTABLE void operator()(int64_t position) const {
    out[position] = kLn2 / portable_log(static_cast<double>(position + 2));
  }
};

// Runs over queries.
struct QueryStatistic {
  enum Kind : uint8_t { kSize, kSquaredSize, kWeight, kLiveSize, kIsLive };  // live: with weight

  QueryView queries;
  Kind kind;

  HB_PORTABLE double operator()(int64_t query) const {
    const auto size = static_cast<double>(queries.size(query));
    if (kind == kSize) return size;
    if (kind == kSquaredSize) return size * size;
    const float weight = queries.weight(query);
    if (kind == kWeight || weight == 0) return weight;
    return kind == kLiveSize ? size : 1;
  }
};

// The following put larger values first.
struct MakeQueryEntries {
  QueryView queries;
  const float* values;
  uint64_t* entries;
  uint32_t* order;

  HB_PORTABLE void operator()(int64_t row) const {
    entries[row] = make_entry(static_cast<uint32_t>(queries.query_of(row)), sort_key(-values[row]));
    order[row] = static_cast<uint32_t>(row);
  }
};

// Signed, because only those compare in one instruction everywhere.
struct MakeCountingKeys {
  const float* values;
  int32_t* keys;

  HB_PORTABLE void operator()(int64_t row) const {
    keys[row] = static_cast<int32_t>(sort_key(-values[row]) ^ (1U << 31));
  }
};

// Gives the order that a stable sort gives, sooner if queries are short. Like the other kernels
// that work in lanes it may read a buffer's padding, and drops what comes of that.
struct OrderByCounting {
  static constexpr int64_t kGrain = 2048;

  QueryView queries;
  const int32_t* keys;
  uint32_t* order;

  template <int32_t kLanes>
  HB_PORTABLE void over(int64_t begin, int64_t end) const {
    queries.for_each_run<kLanes>(begin, end, 0, [&](const QueryRun& run) {
      const int32_t* rivals = keys + run.begin;
      const int32_t* own = rivals + run.position;
      // Of equal keys the earlier goes ahead. The middle loop counts those within the run.
      int32_t ahead[kLanes];
      HB_LANE_LOOP
      for (int32_t lane = 0; lane < kLanes; ++lane) ahead[lane] = run.position;
      for (int32_t other = 0; other < run.position; ++other) {
        HB_LANE_LOOP
        for (int32_t lane = 0; lane < kLanes; ++lane)
          ahead[lane] -= rivals[other] > own[lane] ? 1 : 0;
      }
      for (int32_t other = 0; other < run.count; ++other) {
        HB_LANE_LOOP
        for (int32_t lane = 0; lane < kLanes; ++lane) {
          ahead[lane] +=
              static_cast<int32_t>(own[other] == own[lane]) & static_cast<int32_t>(other < lane);
        }
      }
      for (int32_t other = run.position; other < run.size; ++other) {
        HB_LANE_LOOP
        for (int32_t lane = 0; lane < kLanes; ++lane)
          ahead[lane] += rivals[other] < own[lane] ? 1 : 0;
      }
      for (int32_t lane = 0; lane < run.count; ++lane) {
        order[run.begin + ahead[lane]] = static_cast<uint32_t>(run.begin + run.position + lane);
      }
    });
  }
};

struct Relevance {
  const float* labels;
  bool exponential;  // labels are then whole numbers from 0 to 31

  HB_PORTABLE double gain(int64_t row) const {
    return exponential ? power_of_two(static_cast<int>(labels[row])) - 1 : labels[row];
  }
};

// Runs over queries.
struct DiscountedGains {
  static constexpr int64_t kGrain = 128;

  QueryView queries;
  Relevance relevance;
  const uint32_t* order;
  int64_t cutoff;
  double* out;

  HB_PORTABLE void operator()(int64_t query) const {
    const uint32_t* rows = order + queries.begin(query);
    const int64_t depth = lesser(queries.size(query), cutoff);
    double sum = 0;
    for (int64_t position = 0; position < depth; ++position) {
      sum += relevance.gain(rows[position]) * queries.discounts[position];
    }
    out[query] = sum;
  }
};

// For each document, how many of its query have a lower label, and how many of those score lower,
// in halves. An equal score counts half.
struct CountConcordantPairs {
  static constexpr int64_t kGrain = 1024;
  static constexpr uint32_t kNoScore = UINT32_MAX;

  QueryView queries;
  const float* labels;
  const float* scores;
  uint32_t* halves_won;
  uint32_t* pairs;

  HB_PORTABLE void operator()(int64_t row) const {
    const int64_t end = queries.end(queries.query_of(row));
    const float label = labels[row];
    const float score = scores[row];
    uint32_t halves = 0;
    uint32_t lower = 0;
    for (int64_t other = queries.begin(queries.query_of(row)); other < end; ++other) {
      const uint32_t won = (scores[other] < score ? 1U : 0U) + (scores[other] <= score ? 1U : 0U);
      halves += won & (labels[other] < label ? ~0U : 0U);
      lower += labels[other] < label ? 1U : 0U;
    }
    halves_won[row] = is_missing(score) ? kNoScore : halves;
    pairs[row] = lower;
  }
};

enum class QueryMeasure : uint8_t {
  kNdcg,
  kAveragePrecision,
  kPrecision,
  kRocArea,
  kPrecisionArea
};

// Runs over queries: each one's weight in a mean of scores, which is 0 if it cannot be scored.
struct WeighScoredQueries {
  static constexpr int64_t kGrain = 128;

  QueryView queries;
  QueryMeasure measure;
  const float* labels;

  HB_PORTABLE double operator()(int64_t query) const {
    const float weight = queries.weight(query);
    if (weight == 0 || measure < QueryMeasure::kRocArea) return weight;
    // As in XGBoost, the areas are plain means over queries.
    for (int64_t row = queries.begin(query) + 1; row < queries.end(query); ++row) {
      if (labels[row] != labels[row - 1]) return 1;
    }
    return 0;
  }
};

// Positions whose documents have one score.
struct Tie {
  int64_t begin;
  int64_t end;
  double gain;  // of them all

  HB_PORTABLE double size() const { return static_cast<double>(end - begin); }
};

// Runs over queries: each one's score times that weight, or NaN if one of its predictions is. A
// score is the mean over all orders of the tied documents.
struct ScoreQueries {
  static constexpr int64_t kGrain = 128;

  WeighScoredQueries weights;
  Relevance relevance;
  const float* scores;
  const uint32_t* order;  // for kRocArea, this and `pairs` come from CountConcordantPairs
  const uint32_t* pairs;
  int64_t cutoff;
  double score_without_relevant;
  const double* ideal_gains;  // for kNdcg

  HB_PORTABLE double operator()(int64_t query) const {
    const int64_t size = weights.queries.size(query);
    if (size == 0) return 0;
    const int64_t first = weights.queries.begin(query);
    const uint32_t* rows = order + first;
    const double weight = weights(query);
    if (weights.measure == QueryMeasure::kRocArea) return weight * share_of_concordant(first, size);
    if (is_missing(scores[rows[0]])) return missing_value();
    if (weight == 0) return 0;
    if (weights.measure == QueryMeasure::kNdcg) {
      const double ideal = ideal_gains[query];
      return weight * (ideal > 0 ? discounted_gain(rows, size) / ideal : score_without_relevant);
    }
    if (weights.measure == QueryMeasure::kPrecisionArea) return area_under_precision(rows, size);
    if (weights.measure == QueryMeasure::kPrecision) return weight * precision(rows, size);
    return weight * average_precision(rows, size);
  }

  // Visits those that begin before the cutoff.
  template <class Visit>
  HB_PORTABLE void for_each_tie(const uint32_t* rows, int64_t size, const Visit& visit) const {
    for (int64_t begin = 0; begin < lesser(size, cutoff);) {
      Tie tie{begin, begin + 1, relevance.gain(rows[begin])};
      for (; tie.end < size && scores[rows[tie.end]] == scores[rows[begin]]; ++tie.end) {
        tie.gain += relevance.gain(rows[tie.end]);
      }
      visit(tie);
      begin = tie.end;
    }
  }

  HB_PORTABLE double share_of_concordant(int64_t first, int64_t size) const {
    int64_t won = 0;
    int64_t all = 0;
    for (int64_t row = first; row < first + size; ++row) {
      if (order[row] == CountConcordantPairs::kNoScore) return missing_value();
      won += order[row];
      all += pairs[row];
    }
    return static_cast<double>(won) / static_cast<double>(greater<int64_t>(2 * all, 1));
  }

  HB_PORTABLE double discounted_gain(const uint32_t* rows, int64_t size) const {
    double sum = 0;
    for_each_tie(rows, size, [&](const Tie& tie) {
      for (int64_t position = tie.begin; position < lesser(tie.end, cutoff); ++position) {
        sum += tie.gain / tie.size() * weights.queries.discounts[position];
      }
    });
    return sum;
  }

  HB_PORTABLE double area_under_precision(const uint32_t* rows, int64_t size) const {
    CurvePoint from{0, 0};
    double area = 0;
    for_each_tie(rows, size, [&](const Tie& tie) {
      const CurvePoint to = from + CurvePoint{tie.gain, tie.size() - tie.gain};
      area += precision_area(from, to);
      from = to;
    });
    return area / from.positives;
  }

  HB_PORTABLE double precision(const uint32_t* rows, int64_t size) const {
    double relevant = 0;
    for_each_tie(rows, size, [&](const Tie& tie) {
      relevant += tie.gain * static_cast<double>(lesser(tie.end, cutoff) - tie.begin) / tie.size();
    });
    return relevant / static_cast<double>(lesser(size, cutoff));
  }

  // Given that a position holds a relevant document, the tie's other relevant ones are spread
  // evenly over its other positions.
  HB_PORTABLE double average_precision(const uint32_t* rows, int64_t size) const {
    double earlier = 0;
    double precisions = 0;
    for_each_tie(rows, size, [&](const Tie& tie) {
      const double others = (tie.gain - 1) / greater(tie.size() - 1, 1.0);
      for (int64_t position = tie.begin; position < lesser(tie.end, cutoff); ++position) {
        const double found = earlier + 1 + others * static_cast<double>(position - tie.begin);
        precisions += tie.gain / tie.size() * found / static_cast<double>(position + 1);
      }
      earlier += tie.gain;
    });
    double relevant = 0;
    for (int64_t position = 0; position < size; ++position) {
      relevant += relevance.gain(rows[position]);
    }
    return relevant > 0 ? precisions / lesser(relevant, static_cast<double>(cutoff))
                        : score_without_relevant;
  }
};

using QueryKernels = KernelList<FindQueryOfRow, FillDiscounts, MakeQueryEntries, MakeCountingKeys,
                                OrderByCounting, DiscountedGains, CountConcordantPairs>;
using QueryTerms = KernelList<QueryStatistic, WeighScoredQueries, ScoreQueries>;

}  // namespace hornbeam
