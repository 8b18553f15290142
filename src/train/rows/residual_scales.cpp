#include "train/rows/residual_scales.h"

#include "train/rows/field_checks.h"
#include "train/rows/row_sums.h"

namespace hornbeam {
namespace {

// A residual counts as at most this many times the labels' median distance from their median.
constexpr float kLargestResidual = 16;

// The least finite float from `lowest` on at which `reached`, which turns true only once, holds.
template <class Predicate>
float first_float(float lowest, const Predicate& reached) {
  const auto value = [](int64_t key) { return from_order_key(static_cast<uint32_t>(key)); };
  return value(first_reaching(order_key(lowest), order_key(kLargestFloat),
                              [&](int64_t key) { return reached(value(key)); }));
}

}  // namespace

// By bisection, which unlike a sort leaves each rank's rows where they are.
ResidualScales::Labels ResidualScales::summarize(const Context& context, const RowFields& fields,
                                                 int32_t column) {
  const float* labels = label_plane(fields, column);
  const auto weight_within = [&](float lowest, float highest) {
    return weighted_sum(context, fields, LabelWithin{lowest, highest}, labels, labels);
  };
  const double weight = total_weight(context, fields);
  if (weight == 0) return {0, 0, 0};
  const float median = 0.0F + first_float(-kLargestFloat, [&](float label) {
                         return 2 * weight_within(-kLargestFloat, label) >= weight;
                       });
  // Labels that equal the median are left out, since they may be most.
  const double at_median = weight_within(median, median);
  if (at_median == weight) return {weight, median, kLargestFloat};
  const float distance = first_float(0, [&](float reach) {
    return 2 * weight_within(median - reach, median + reach) >= weight + at_median;
  });
  return {weight, median, kLargestResidual * distance};
}

const ResidualScales::Labels& ResidualScales::labels_of(const Context& context,
                                                        const RowFields& fields, int32_t column) {
  return columns_.get(context, fields, [&] {
    std::vector<Labels> columns(greater(label_columns_of(context, fields), 1));
    for (int32_t next = 0; Labels& labels : columns) labels = summarize(context, fields, next++);
    return columns;
  })[column];
}

float ResidualScales::median(const Context& context, const RowFields& fields, int32_t column) {
  return labels_of(context, fields, column).median;
}

ResidualScale ResidualScales::measure(const Context& context, const RowFields& fields,
                                      const float* margins, int32_t column) {
  const Labels& labels = labels_of(context, fields, column);
  const double roots = weighted_sum(context, fields, RootOfResidual{labels.largest_residual},
                                    margins, label_plane(fields, column));
  const double mean = labels.weight > 0 ? roots / labels.weight : 0;
  return {static_cast<float>(mean * mean), labels.median};
}

}  // namespace hornbeam
