#include "train/rows/queries.h"

#include "compute/array_kernel.h"
#include "train/rows/sorted_rows.h"

namespace hornbeam {
namespace {

// Up to about this many comparisons per row, counting is quicker than a radix sort.
constexpr double kMostComparisonsPerRow = 256;

}  // namespace

void check_ranking_fields(const Context& context, const RowFields& fields, const ValueRule& labels,
                          const std::string& user) {
  check_one_label_column(context, fields, user);
  if (context.group.max_of(fields.query_weights.empty() ? fields.weights.size() : 0) > 0) {
    throw InputError(user, " takes one weight per query, but the weights are per row");
  }
  const bool lacks_queries = fields.rows > 0 && fields.queries() == 0;
  if (context.group.max_of(lacks_queries ? 1 : 0) > 0 &&
      context.group.sum_of(fields.rows > 0 ? 1 : 0) > 1) {
    throw InputError(user, " needs group or qid when the rows are spread over several workers");
  }
  // The kernels read the labels of weightless queries too.
  RowFields unweighted = fields;
  unweighted.weights = {};
  check_labels(context, unweighted, labels, user);
}

Queries::Queries(const Context& context, const RowFields& fields) : weights_(fields.query_weights) {
  check_sortable(context.group.max_of(fields.rows));
  const std::vector<int64_t> starts =
      fields.queries() > 0 ? fields.query_starts.to_host() : std::vector<int64_t>{0, fields.rows};
  starts_ = Buffer<int64_t>::from_host(context.memory(), starts);
  const std::vector<float> weights = weights_.to_host();

  std::vector<double> live_weights;
  int64_t longest_here = 0;
  double comparisons = 0;
  for (int64_t query = 0; query < count(); ++query) {
    const int64_t size = starts[query + 1] - starts[query];
    const float weight = weights.empty() ? 1 : weights[query];
    longest_here = greater(longest_here, size);
    comparisons += static_cast<double>(size * size);
    if (size == 0 || weight == 0) continue;
    longest_ = greater(longest_, size);
    live_weights.push_back(weight);
  }
  orders_by_counting_ = comparisons <= kMostComparisonsPerRow * static_cast<double>(fields.rows);
  longest_ = context.group.max_of(longest_);
  const auto uploaded = Buffer<double>::from_host(context.memory(), live_weights);
  const double total_weight = sum_over_group(context, uploaded.data(), uploaded.size());
  const int64_t live_queries = context.group.sum_of(uploaded.size());
  if (live_queries > 0) mean_weight_ = total_weight / static_cast<double>(live_queries);

  query_of_row_ = Buffer<uint32_t>(context.memory(), fields.rows);
  discounts_ = Buffer<double>(context.memory(), longest_here);
  context.arrays().run(FindQueryOfRow{starts_.data(), count(), query_of_row_.data()}, fields.rows);
  context.arrays().run(FillDiscounts{discounts_.data()}, longest_here);
}

QueryView Queries::view() const {
  return {starts_.data(), query_of_row_.data(), weights_.data(), discounts_.data()};
}

void Queries::order_by(Arrays& arrays, const float* values, Buffer<uint32_t>& order) {
  const int64_t rows = query_of_row_.size();
  order.ensure(arrays.memory(), rows);
  if (orders_by_counting_) {
    arrays.run(OrderByCounting{view(), values, order.data()}, rows);
    return;
  }
  sort_keys_.ensure(arrays.memory(), rows);
  arrays.run(MakeQueryKeys{query_of_row_.data(), values, sort_keys_.data(), order.data()}, rows);
  arrays.sort_pairs(sort_keys_.data(), order.data(), rows);
}

void Queries::sum_gains(Arrays& arrays, Relevance relevance, const Buffer<uint32_t>& order,
                        int64_t cutoff, Buffer<double>& sums) const {
  sums.ensure(arrays.memory(), count());
  arrays.run(DiscountedGains{view(), relevance, order.data(), cutoff, sums.data()}, count());
}

}  // namespace hornbeam
