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

  HB_PORTABLE void operator()(int64_t query) const { out[query] = of(query); }

  HB_PORTABLE double of(int64_t query) const {
    const uint32_t* rows = order + queries.begin(query);
    const int64_t depth = lesser(queries.size(query), cutoff);
    double sum = 0;
    for (int64_t position = 0; position < depth; ++position) {
      sum += relevance.gain(rows[position]) * queries.discounts[position];
    }
    return sum;
  }
};

// For each document, how many of those after it in the order of the labels score lower, in halves.
// An equal score counts half.
struct CountConcordantPairs {
  static constexpr int64_t kGrain = 1024;
  static constexpr uint32_t kNoScore = UINT32_MAX;

  QueryView queries;
  const float* labels;
  const float* scores;
  uint32_t* out;

  HB_PORTABLE void operator()(int64_t row) const {
    const int64_t begin = queries.begin(queries.query_of(row));
    const int64_t end = queries.end(queries.query_of(row));
    const float label = labels[row];
    const float score = scores[row];
    const auto won = [&](int64_t other) {
      return (scores[other] < score ? 1U : 0U) + (scores[other] <= score ? 1U : 0U);
    };
    uint32_t halves = 0;
    for (int64_t other = begin; other < row; ++other) {
      halves += won(other) & (labels[other] < label ? ~0U : 0U);
    }
    for (int64_t other = row + 1; other < end; ++other) {
      halves += won(other) & (labels[other] <= label ? ~0U : 0U);
    }
    out[row] = is_missing(score) ? kNoScore : halves;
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
    if (measure == QueryMeasure::kRocArea) return queries.size(query) >= 3 ? 1 : 0;
    for (int64_t row = queries.begin(query) + 1; row < queries.end(query); ++row) {
      if (labels[row] != labels[row - 1]) return 1;
    }
    return 0;
  }
};

// Runs over queries: each one's score times that weight, or NaN if one of its predictions is.
struct ScoreQueries {
  static constexpr int64_t kGrain = 128;

  WeighScoredQueries weights;
  DiscountedGains gains;  // for kRocArea its `order` comes from CountConcordantPairs
  const float* scores;
  double score_without_relevant;
  const double* ideal_gains;  // for kNdcg

  HB_PORTABLE double operator()(int64_t query) const {
    const int64_t size = gains.queries.size(query);
    if (size == 0) return 0;
    const uint32_t* rows = gains.order + gains.queries.begin(query);
    const double weight = weights(query);
    if (weights.measure == QueryMeasure::kRocArea) return weight * share_of_concordant(rows, size);
    if (is_missing(scores[rows[0]])) return missing_value();
    if (weight == 0) return 0;
    if (weights.measure == QueryMeasure::kNdcg) {
      const double ideal = ideal_gains[query];
      return weight * (ideal > 0 ? gains.of(query) / ideal : score_without_relevant);
    }
    if (weights.measure == QueryMeasure::kPrecisionArea) return area_under_precision(rows, size);
    return weight * precision(rows, size);
  }

  HB_PORTABLE static double share_of_concordant(const uint32_t* halves, int64_t size) {
    int64_t sum = 0;
    for (int64_t index = 0; index < size; ++index) {
      if (halves[index] == CountConcordantPairs::kNoScore) return missing_value();
      sum += halves[index];
    }
    return static_cast<double>(sum) / static_cast<double>(greater<int64_t>(size * (size - 1), 1));
  }

  HB_PORTABLE double area_under_precision(const uint32_t* rows, int64_t size) const {
    const float* labels = weights.labels;
    CurvePoint from{0, 0};
    CurvePoint to{0, 0};
    double area = 0;
    for (int64_t position = 0; position < size; ++position) {
      to.positives += labels[rows[position]];
      to.negatives += 1 - labels[rows[position]];
      if (position + 1 < size && scores[rows[position + 1]] == scores[rows[position]]) continue;
      area += precision_area(from, to);
      from = to;
    }
    return area / to.positives;
  }

  HB_PORTABLE double precision(const uint32_t* rows, int64_t size) const {
    const float* labels = weights.labels;
    const int64_t depth = lesser(size, gains.cutoff);
    double relevant = 0;
    double precisions = 0;
    for (int64_t position = 0; position < depth; ++position) {
      relevant += labels[rows[position]];
      precisions += labels[rows[position]] * relevant / static_cast<double>(position + 1);
    }
    if (weights.measure == QueryMeasure::kPrecision) return relevant / static_cast<double>(depth);
    for (int64_t position = depth; position < size; ++position) relevant += labels[rows[position]];
    return relevant > 0 ? precisions / lesser(relevant, static_cast<double>(gains.cutoff))
                        : score_without_relevant;
  }
};

using QueryKernels = KernelList<FindQueryOfRow, FillDiscounts, MakeQueryEntries, MakeCountingKeys,
                                OrderByCounting, DiscountedGains, CountConcordantPairs>;
using QueryTerms = KernelList<QueryStatistic, WeighScoredQueries, ScoreQueries>;

}  // namespace hornbeam
