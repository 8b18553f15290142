#pragma once

#include "math/elementary.h"
#include "math/kernel_list.h"
#include "math/losses/curves.h"
#include "math/losses/sorted.h"

// Ordering the documents of each query, and scoring that order. An order lists rows; a query keeps
// its range of indices in it, and a document's position counts from the start of that range.
namespace hornbeam {

struct QueryView {
  const int64_t* starts;
  const uint32_t* query_of_row;
  const float* weights;     // null, or one per query
  const double* discounts;  // by position

  HB_PORTABLE int64_t begin(int64_t query) const { return starts[query]; }
  HB_PORTABLE int64_t end(int64_t query) const { return starts[query + 1]; }

  // An empty query weighs nothing.
  HB_PORTABLE float weight(int64_t query) const {
    if (begin(query) == end(query)) return 0;
    return weights != nullptr ? weights[query] : 1;
  }
};

struct FindQueryOfRow {
  const int64_t* starts;
  int64_t queries;
  uint32_t* out;

  HB_PORTABLE void operator()(int64_t row) const {
    out[row] = static_cast<uint32_t>(
        first_reaching(0, queries, [&](int64_t query) { return starts[query + 1] > row; }));
  }
};

struct FillDiscounts {
  double* out;

  HB_PORTABLE void operator()(int64_t position) const {
    out[position] = kLn2 / portable_log(static_cast<double>(position + 2));
  }
};

// Ascending keys put larger values first.
HB_PORTABLE uint32_t descending_key(float value) { return ~order_key(value); }

struct MakeQueryKeys {
  const uint32_t* query_of_row;
  const float* values;
  uint64_t* keys;
  uint32_t* order;

  HB_PORTABLE void operator()(int64_t row) const {
    keys[row] = uint64_t{query_of_row[row]} << 32 | descending_key(values[row]);
    order[row] = static_cast<uint32_t>(row);
  }
};

// Gives the order that a stable sort by those keys gives, sooner if queries are short.
struct OrderByCounting {
  static constexpr int64_t kGrain = 1024;

  QueryView queries;
  const float* values;
  uint32_t* order;

  HB_PORTABLE void operator()(int64_t row) const {
    const int64_t begin = queries.begin(queries.query_of_row[row]);
    const auto size = static_cast<int32_t>(queries.end(queries.query_of_row[row]) - begin);
    const auto self = static_cast<int32_t>(row - begin);
    const float* rivals = values + begin;
    const uint32_t key = descending_key(values[row]);
    int32_t ahead = 0;
    for (int32_t other = 0; other < size; ++other) {
      const uint32_t rival = descending_key(rivals[other]);
      ahead += static_cast<int32_t>(rival < key) |
               (static_cast<int32_t>(rival == key) & static_cast<int32_t>(other < self));
    }
    order[begin + ahead] = static_cast<uint32_t>(row);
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
    const int64_t begin = queries.begin(query);
    const int64_t depth = lesser(queries.end(query) - begin, cutoff);
    double sum = 0;
    for (int64_t position = 0; position < depth; ++position) {
      sum += relevance.gain(order[begin + position]) * queries.discounts[position];
    }
    out[query] = sum;
  }
};

// For each document, how many of those after it in the order of the labels score lower. An equal
// score counts half.
struct CountConcordantPairs {
  static constexpr int64_t kGrain = 1024;

  QueryView queries;
  const float* labels;
  const float* scores;
  double* out;

  HB_PORTABLE void operator()(int64_t row) const {
    const int64_t query = queries.query_of_row[row];
    const float label = labels[row];
    const float score = scores[row];
    uint32_t halves = 0;
    for (int64_t other = queries.begin(query); other < queries.end(query); ++other) {
      const bool after = other > row ? labels[other] <= label : labels[other] < label;
      const uint32_t won = (scores[other] < score ? 1 : 0) + (scores[other] <= score ? 1 : 0);
      halves += after ? won : 0;
    }
    out[row] = halves / 2.0;
  }
};

enum class QueryMeasure : uint8_t {
  kNdcg,
  kAveragePrecision,
  kPrecision,
  kRocArea,
  kPrecisionArea
};

// Runs over queries. Writes each one's weight, 0 if it cannot be scored, and its score times that.
struct ScoreQueries {
  static constexpr int64_t kGrain = 128;

  QueryView queries;
  QueryMeasure measure;
  const float* labels;
  const float* scores;
  const uint32_t* order;
  int64_t cutoff;
  double score_without_relevant;
  const double* achieved;  // kNdcg: from DiscountedGains; kRocArea: from CountConcordantPairs
  const double* ideal;     // kNdcg: from DiscountedGains
  double* weighted_scores;
  double* weights;

  HB_PORTABLE void operator()(int64_t query) const {
    double weight = queries.weight(query);
    // As in XGBoost, the areas are plain means over queries.
    if (weight > 0 && measure >= QueryMeasure::kRocArea) weight = 1;
    const double value = weight > 0 ? score(query) : 0;
    weights[query] = value < 0 ? 0 : weight;
    weighted_scores[query] = value * weights[query];
  }

  // Negative if there is none.
  HB_PORTABLE double score(int64_t query) const {
    const int64_t begin = queries.begin(query);
    const int64_t size = queries.end(query) - begin;
    if (measure == QueryMeasure::kNdcg) {
      return ideal[query] > 0 ? achieved[query] / ideal[query] : score_without_relevant;
    }
    if (measure == QueryMeasure::kRocArea) return share_of_concordant(achieved + begin, size);
    if (measure == QueryMeasure::kPrecisionArea) return area_under_precision(order + begin, size);
    return precision(order + begin, size);
  }

  HB_PORTABLE static double share_of_concordant(const double* counts, int64_t size) {
    if (size < 3) return -1;
    double sum = 0;
    for (int64_t index = 0; index < size; ++index) sum += counts[index];
    return 2 * sum / static_cast<double>(size * (size - 1));
  }

  HB_PORTABLE double area_under_precision(const uint32_t* rows, int64_t size) const {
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
    return to.positives > 0 && to.negatives > 0 ? area / to.positives : -1;
  }

  HB_PORTABLE double precision(const uint32_t* rows, int64_t size) const {
    const int64_t depth = lesser(size, cutoff);
    double relevant = 0;
    double precisions = 0;
    for (int64_t position = 0; position < depth; ++position) {
      relevant += labels[rows[position]];
      precisions += labels[rows[position]] * relevant / static_cast<double>(position + 1);
    }
    if (measure == QueryMeasure::kPrecision) return relevant / static_cast<double>(depth);
    for (int64_t position = depth; position < size; ++position) relevant += labels[rows[position]];
    return relevant > 0 ? precisions / lesser(relevant, static_cast<double>(cutoff))
                        : score_without_relevant;
  }
};

using QueryKernels = KernelList<FindQueryOfRow, FillDiscounts, MakeQueryKeys, OrderByCounting,
                                DiscountedGains, CountConcordantPairs, ScoreQueries>;

}  // namespace hornbeam
