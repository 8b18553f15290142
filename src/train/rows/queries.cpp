#include "train/rows/queries.h"

#include <bit>

#include "compute/array_kernel.h"
#include "math/exact_sum.h"
#include "train/rows/slices.h"
#include "train/rows/sorted_rows.h"

namespace hornbeam {
namespace {

// Up to about this many comparisons per row, counting is quicker than a radix sort.
constexpr double kMostComparisonsPerRow = 512;

}  // namespace

void check_ranking_fields(const Context& context, const RowFields& fields, const ValueRule& labels,
                          const std::string& user) {
  check_one_label_column(context, fields, user);
  if (context.group.max_of(fields.query_weights.empty() ? fields.weights.size() : 0) > 0) {
    throw InputError(user, " takes one weight per query, but the weights are per row");
  }
  const bool lacks_queries = fields.rows > 0 && fields.queries() == 0;
  if (context.group.any(lacks_queries) && context.group.sum_of(fields.rows > 0 ? 1 : 0) > 1) {
    throw InputError(user, " needs group or qid when the rows are spread over several workers");
  }
  // The kernels read the labels of weightless queries too.
  RowFields unweighted = fields;
  unweighted.weights = {};
  check_labels(context, unweighted, labels, user);
}

Queries::Queries(const Context& context, const RowFields& fields, int64_t scratch_bytes_per_row)
    : share_(context.group, fields.rows, fields.runs),
      starts_(fields.query_starts),
      weights_(fields.query_weights) {
  check_sortable(context.group.max_of(fields.rows));
  Arrays& arrays = context.arrays();
  if (fields.queries() == 0) {
    starts_ = Buffer<int64_t>::from_host(context.memory(), std::vector<int64_t>{0, fields.rows});
  }
  query_of_row_ = Buffer<uint32_t>(context.memory(), fields.rows);
  arrays.run(FindQueryOfRow{starts_.data(), count(), query_of_row_.data()}, fields.rows);
  QueryView all{starts_.data(), query_of_row_.data(), weights_.data(), nullptr, 0, count(), 0,
                fields.rows};

  const auto mine = [&](QueryStatistic::Kind kind) {
    return arrays.sum(QueryStatistic{all, kind}, count());
  };
  const auto of_all = [&](QueryStatistic::Kind kind) {
    return sum_over_group(context.group, mine(kind));
  };
  orders_by_counting_ = mine(QueryStatistic::kSquaredSize).value() <=
                        kMostComparisonsPerRow * static_cast<double>(fields.rows);
  longest_ = static_cast<int64_t>(of_all(QueryStatistic::kLiveSize).largest());
  if (longest_ > 0) {
    mean_weight_ =
        of_all(QueryStatistic::kWeight).value() / of_all(QueryStatistic::kIsLive).value();
  }

  discounts_ =
      Buffer<double>(context.memory(), static_cast<int64_t>(mine(QueryStatistic::kSize).largest()));
  arrays.run(FillDiscounts{discounts_.data()}, discounts_.size());
  all.discounts = discounts_.data();
  // Ordering takes up to an entry for each row.
  cut_into_slices(all, rows_per_slice(context.memory(), scratch_bytes_per_row + sizeof(uint64_t)));
}

// A slice keeps within one of the rank's runs. A query that is too long is a slice by itself.
void Queries::cut_into_slices(const QueryView& all, int64_t most_rows) {
  for (QueryView slice = all; slice.first_row < all.rows;) {
    int64_t end_row = all.rows;
    share_.for_each_run(
        slice.first_row, slice.first_row + most_rows,
        [&](int64_t first, RowRun run) { end_row = lesser(end_row, first + run.rows); });
    int64_t end = all.count;
    if (end_row < all.rows) {
      end = greater<int64_t>(element_of(query_of_row_, end_row), slice.first_query + 1);
      end_step();
    }
    slice.count = end - slice.first_query;
    slice.rows = element_of(starts_, end) - slice.first_row;
    slices_.push_back(slice);
    slice_rows_ = greater(slice_rows_, slice.rows);
    slice.first_query = end;
    slice.first_row += slice.rows;
  }
  if (slice_rows_ > most_rows) scratch_residence_ = Residence::kPageable;
}

void Queries::order_by(Arrays& arrays, const QueryView& slice, const float* values,
                       uint32_t* order) const {
  if (orders_by_counting_) {
    const Buffer<int32_t> keys = scratch<int32_t>();
    arrays.run(MakeCountingKeys{values, keys.data()}, slice.rows);
    arrays.run(OrderByCounting{slice, keys.data(), order}, slice.rows);
    return;
  }
  const Buffer<uint64_t> entries = scratch<uint64_t>();
  arrays.run(MakeQueryEntries{slice, values, entries.data(), order}, slice.rows);
  const auto query_bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(slice.count - 1)));
  arrays.sort_pairs(entries.data(), order, slice.rows, {0, 32 + query_bits});
}

Buffer<double> Queries::ideal_gains(Arrays& arrays, Relevance relevance, int64_t cutoff,
                                    uint32_t* orders) const {
  Buffer<double> gains(arrays.memory(), count());
  const Buffer<uint32_t> order = scratch<uint32_t>();
  for (const QueryView& slice : slices_) {
    const Relevance of_slice{relevance.labels + slice.first_row, relevance.exponential};
    order_by(arrays, slice, of_slice.labels, order.data());
    arrays.run(
        DiscountedGains{slice, of_slice, order.data(), cutoff, gains.data() + slice.first_query},
        slice.count);
    if (orders == nullptr) continue;
    arrays.memory().copy(orders + slice.first_row, order.data(), slice.rows * sizeof(uint32_t));
  }
  return gains;
}

}  // namespace hornbeam
