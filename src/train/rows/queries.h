#pragma once

#include <string>

#include "compute/context.h"
#include "data/row_fields.h"
#include "math/losses/queries.h"
#include "train/rows/field_checks.h"

namespace hornbeam {

// How many positions ranking looks at when not told.
constexpr int64_t kDefaultTopPositions = 32;

// Collective, like the checks in field_checks.h.
void check_ranking_fields(const Context& context, const RowFields& fields, const ValueRule& labels,
                          const std::string& user);

// This rank's queries. Rows that come without any are all one query.
class Queries {
 public:
  // Collective.
  Queries(const Context& context, const RowFields& fields);

  QueryView view() const;
  int64_t count() const { return starts_.size() - 1; }

  // Over all ranks, and only of queries that have rows and weight.
  int64_t longest() const { return longest_; }
  double mean_weight() const { return mean_weight_; }

  // Lists each query's rows by descending value, equals in the order of the rows.
  void order_by(Arrays& arrays, const float* values, Buffer<uint32_t>& order);

  // One per query, down to `cutoff` positions of `order`.
  void sum_gains(Arrays& arrays, Relevance relevance, const Buffer<uint32_t>& order, int64_t cutoff,
                 Buffer<double>& sums) const;

 private:
  Buffer<int64_t> starts_;
  Buffer<uint32_t> query_of_row_;
  Buffer<float> weights_;
  Buffer<double> discounts_;
  Buffer<uint64_t> sort_keys_;
  int64_t longest_ = 0;
  double mean_weight_ = 1;
  bool orders_by_counting_ = false;
};

}  // namespace hornbeam
