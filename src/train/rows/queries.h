#pragma once

#include <string>
#include <vector>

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

// This rank's queries, which are whole. Rows that come without any are all one query. They are
// worked on a slice at a time, so that scratch space is small and arrays of all rows are read in
// order.
class Queries {
 public:
  // Collective. The caller needs `scratch_bytes_per_row` for a slice.
  Queries(const Context& context, const RowFields& fields, int64_t scratch_bytes_per_row);

  const std::vector<QueryView>& slices() const { return slices_; }
  int64_t first_global_row(const QueryView& slice) const {
    return share_.global_row(slice.first_row);
  }
  int64_t count() const { return starts_.size() - 1; }

  // Over all ranks, and only of queries that have rows and weight.
  int64_t longest() const { return longest_; }
  double mean_weight() const { return mean_weight_; }

  // With room for this many values for each row of any slice.
  template <class T>
  Buffer<T> scratch(int64_t values_per_row = 1) const {
    return Buffer<T>(starts_.memory(), values_per_row * slice_rows_, scratch_residence_);
  }

  // Lists each query's rows by descending value, NaN first and equals in the order of the rows.
  // Here and below the arrays are those of the slice.
  void order_by(Arrays& arrays, const QueryView& slice, const float* values, uint32_t* order) const;

  // Of each query down to `cutoff` positions, for all slices. If `orders` is not null, it receives
  // each slice's order by label, at the slice's rows.
  Buffer<double> ideal_gains(Arrays& arrays, Relevance relevance, int64_t cutoff,
                             uint32_t* orders = nullptr) const;

 private:
  void cut_into_slices(const QueryView& all, int64_t most_rows);

  RowShare share_;
  Buffer<int64_t> starts_;
  Buffer<uint32_t> query_of_row_;
  Buffer<float> weights_;
  Buffer<double> discounts_;
  std::vector<QueryView> slices_;
  int64_t slice_rows_ = 0;
  Residence scratch_residence_ = Residence::kResident;
  int64_t longest_ = 0;
  double mean_weight_ = 1;
  bool orders_by_counting_ = false;
};

}  // namespace hornbeam
